"""The audit of labels that are classes."""
