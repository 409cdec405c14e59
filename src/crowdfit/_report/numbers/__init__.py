"""The page on labels that are numbers."""
