"""Runs motion primitives and trajectories on the arm and the gripper."""
