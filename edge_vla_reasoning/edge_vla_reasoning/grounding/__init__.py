"""Matches descriptions to the entities of a scene."""
