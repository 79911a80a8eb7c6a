"""Benchmarks and studies of Edge-VLA in simulation. A robot does not need this package."""
