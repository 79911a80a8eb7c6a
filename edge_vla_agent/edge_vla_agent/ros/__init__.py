"""The agent node's ROS adapters: clients of the other nodes, action feedback and markers."""
