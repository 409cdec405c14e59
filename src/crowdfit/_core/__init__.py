"""The lowest layer: errors, limits, progress and file handling."""
