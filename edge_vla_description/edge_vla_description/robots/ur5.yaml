# A UR5 with a parallel gripper. The parts are in ../arms and ../grippers.
format: 1
arm: ur5
gripper: parallel
