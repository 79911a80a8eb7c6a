"""Records a policy's trajectories in Gazebo, and scores success detectors on them."""
