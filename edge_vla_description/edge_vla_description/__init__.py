"""Robot profiles: URDF, SRDF, limits, home pose, tool point and gripper."""
