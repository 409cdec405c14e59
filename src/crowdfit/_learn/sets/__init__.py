"""A classifier for items that have any number of classes."""
