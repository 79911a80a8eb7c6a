"""Offline speech input, an extra whose libraries and weights are fetched on first use."""
