"""Audits labels that are numbers."""
