"""Mesh files: reading them, and deriving the visual and collision files that Gazebo loads."""
