"""The one way in for label, feature and gold files, and the way out for tables."""
