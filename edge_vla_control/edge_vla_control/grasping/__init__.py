"""Chooses where to grasp an object, and where to set it down."""
