"""Grounding: finds the entities of a scene that a task's descriptions refer to."""
