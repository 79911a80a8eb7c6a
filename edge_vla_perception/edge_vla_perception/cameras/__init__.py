"""RGB-D frames from a ROS camera or from files, with calibration and pose."""
