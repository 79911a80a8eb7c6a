"""The ROS side of the control node: goals, services, subscriptions and published state."""
