"""The study folder: its snapshots, their tables and their checksums."""
