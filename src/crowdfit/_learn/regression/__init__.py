"""Regression from crowds: models that learn a number from features and annotators' numbers."""
