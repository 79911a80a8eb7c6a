"""Implements ``edge-vla explain``, which presents a goal's record as text and as a picture."""
