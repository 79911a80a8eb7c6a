"""The interface to Gazebo: its process, topics and services, and the SDF of the world."""
