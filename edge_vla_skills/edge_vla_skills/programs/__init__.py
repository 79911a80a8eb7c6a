"""Checks, runs and saves short Python programs that call the robot's skills."""
