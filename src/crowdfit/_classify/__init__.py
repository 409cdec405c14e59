"""The base of every classifier trained from crowd labels, and the wrapper for scikit-learn's."""
