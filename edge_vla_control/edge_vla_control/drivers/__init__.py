"""The ways to command an arm and a gripper."""
