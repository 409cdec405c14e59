"""Near-copies: finding them, and counting their labels about once."""
