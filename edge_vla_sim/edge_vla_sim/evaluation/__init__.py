"""Whether a task was done, by the simulator's truth. The stack never sees any of this."""
