"""The interfaces through which the executive and skills reach the other nodes, without ROS."""
