"""The built-in embodiment, and its drivers for an arm and a gripper."""
