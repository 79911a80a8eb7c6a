"""Turns motion primitives and policies' actions into planned, guarded motion of the robot."""
