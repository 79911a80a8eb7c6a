"""The robot and its surroundings: kinematics, limits and collision geometry."""
