"""Scores and ranks for items, from comparisons of two at a time."""
