"""The command line, the shell, the PostgreSQL protocol and result files."""
