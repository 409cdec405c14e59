"""The consensus of answers that name any number of classes."""
