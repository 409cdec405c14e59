"""What each command does: read, join, fit, audit and write."""
