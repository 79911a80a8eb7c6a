"""Everything that speaks to Gazebo or writes its formats."""
