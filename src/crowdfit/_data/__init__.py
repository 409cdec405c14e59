"""``Annotations``, the one data type, and what builds it from values in memory."""
