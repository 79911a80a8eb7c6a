"""Finding the camera and the table by watching a marker on the gripper."""
