"""The Gazebo world, scene files, bridge and judge."""
