"""Finds the items, annotators and labels in a plain table, long or wide."""
