"""Finds the two sides and the answer of each comparison, in tables and in exports."""
