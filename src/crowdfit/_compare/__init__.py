"""Compares methods over repeated splits of one data set, and ranks them."""
