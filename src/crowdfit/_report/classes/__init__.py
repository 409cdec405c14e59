"""The report on labels that are classes."""
