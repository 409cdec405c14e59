"""The audit of multi-label answers."""
