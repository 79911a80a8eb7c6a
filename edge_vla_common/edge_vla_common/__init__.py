"""Errors, geometry, scene and plan types, and the lifecycle base of Edge-VLA."""
