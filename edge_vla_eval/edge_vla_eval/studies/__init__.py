"""Studies of single components: memory, prompting, speed and success detection."""
