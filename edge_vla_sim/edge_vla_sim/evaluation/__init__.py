"""The judge, which scores a task from the simulator's ground truth. The stack never sees that."""
