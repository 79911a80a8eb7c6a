"""The judge, which scores a task from ground truth that the robot's nodes never receive."""
