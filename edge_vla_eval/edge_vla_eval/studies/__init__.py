"""Experiments on one part each: memory, prompting, speed and success detection."""
