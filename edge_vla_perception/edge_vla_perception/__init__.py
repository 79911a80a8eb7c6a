"""Turns RGB-D frames into a scene of entities on a table."""
