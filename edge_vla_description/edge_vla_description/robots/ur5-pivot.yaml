# A UR5 with a pivoting gripper. The parts are in ../arms and ../grippers.
format: 1
arm: ur5
gripper: pivot
# This gripper is longer, so it needs another home pose to stay out of the camera's view.
home_rad: [0.7792, -1.5165, 1.2328, -1.2871, -1.5708, 0.0]
