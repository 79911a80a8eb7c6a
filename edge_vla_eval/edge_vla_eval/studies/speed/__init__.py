"""The work of ``edge-vla speed``."""
