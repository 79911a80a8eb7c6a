"""The benchmark: chooses trials, runs them in Gazebo, stores their records, and reports."""
