"""The lowest layer: errors, limits, progress and file handling. It knows nothing of labels."""
