"""Rigid transforms, and spatial relations between entities."""
