"""Columns of cells from any source: ids, encoding, and what a cell's text spells."""
