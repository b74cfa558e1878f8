"""The sections of the report. `page.py` puts them together."""
