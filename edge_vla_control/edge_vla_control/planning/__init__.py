"""Collision-checked paths. Nothing here moves the arm."""
