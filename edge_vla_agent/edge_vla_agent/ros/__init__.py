"""The agent's ROS clients for the other three nodes."""
