"""Hand-eye calibration of a fixed camera, and the table's pose, from a marker on the gripper."""
