"""Benchmarks of the agent's memory: recall accuracy and search time."""
