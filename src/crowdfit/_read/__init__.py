"""The one way in for label, feature and gold files."""
