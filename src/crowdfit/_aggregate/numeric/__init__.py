"""The consensus of labels that are numbers."""
