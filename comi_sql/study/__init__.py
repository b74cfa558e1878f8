"""The study folder: its snapshots, their tables, and earlier formats."""
