"""Turns trial records into ``summary.json``, ``report.html`` and a table for the terminal."""
