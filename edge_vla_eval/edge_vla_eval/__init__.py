"""Benchmarks and studies. A robot does not need this package."""
