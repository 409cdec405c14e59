"""Model files: a zip of a versioned JSON manifest and plain arrays, with no pickle."""
