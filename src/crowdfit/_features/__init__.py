"""Joins feature tables to items and turns them into the numbers that a classifier reads."""
