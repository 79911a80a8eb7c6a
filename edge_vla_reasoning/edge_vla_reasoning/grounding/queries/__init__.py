"""Describes a scene, finds things in it and answers questions about it, with either reasoner."""
