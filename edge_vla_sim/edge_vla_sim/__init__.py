"""Simulation in Gazebo: scene files, the ROS bridge, and the judge that scores each task."""
