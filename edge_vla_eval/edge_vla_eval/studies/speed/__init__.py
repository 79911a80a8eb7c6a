"""Implements ``edge-vla speed``, which times perception, reasoning and the whole stack."""
