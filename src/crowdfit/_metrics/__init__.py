"""Figures that need no model: scores against gold, and agreement between annotators."""
