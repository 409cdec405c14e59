"""Turns paths into tables or JSON records, whatever the file type."""
