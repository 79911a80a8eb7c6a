"""Finds the support plane and the things on it in one frame."""
