"""The Gaussian-process and kernel-alignment methods."""
