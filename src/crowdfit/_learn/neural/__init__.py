"""Neural classifiers: a backbone, heads and a likelihood, on one trainer.

Restarts, folds and grid cells are the *members* of one ensemble. Every weight has a leading member
axis, and activations are (member, unit, row): with rows last, even a two-unit layer vectorises.
"""
