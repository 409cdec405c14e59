"""The audit of comparisons: verdicts on annotators, and which pairs to compare next."""
