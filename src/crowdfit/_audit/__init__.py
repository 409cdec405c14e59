"""Turns a fitted model into answers: whom to trust, where, and what to look at again."""
