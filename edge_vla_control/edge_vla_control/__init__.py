"""Turns skills into planned, guarded motion of the arm and gripper."""
