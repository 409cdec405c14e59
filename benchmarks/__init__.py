"""Benchmarks. Run each as a module from the root of a clone; see docs/benchmarks.md."""
