"""Timing, guarding and running trajectories. Needs neither ROS nor a planner."""
