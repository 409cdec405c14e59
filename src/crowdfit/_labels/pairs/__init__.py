"""Comparisons of two items: their container, their gold and the way in from files."""
