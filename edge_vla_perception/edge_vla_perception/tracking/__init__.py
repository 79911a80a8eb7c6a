"""Gives entities ids that last from frame to frame."""
