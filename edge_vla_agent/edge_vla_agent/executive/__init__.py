"""Runs goals and skill calls: admission, the observe-act-verify loop, and retries. No ROS."""
