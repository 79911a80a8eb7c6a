"""The work of ``edge-vla explain``."""
