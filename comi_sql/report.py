"""A study's report: one HTML file that works offline."""

from .figures.pages.page import write_report

__all__ = ["write_report"]
