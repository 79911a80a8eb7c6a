"""Runs goals and skill calls without ROS: admission, the observe-act-verify loop, retries."""
