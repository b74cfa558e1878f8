"""`comi-sql run`: every standard analysis, as files that need no comi-sql to open."""
