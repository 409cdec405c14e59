"""Models that infer a consensus from labels alone, one to a file."""
