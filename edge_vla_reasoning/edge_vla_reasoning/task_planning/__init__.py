"""Task planning: turns a task's commands into pick-and-place steps over a scene's entities."""
