# An Azure Kinect, started with
#   ros2 launch azure_kinect_ros_driver driver.launch.py color_resolution:=720P overwrite_robot_description:=false
# Without the last argument, that launch replaces the arm's robot_description, and its
# joint_state_publisher may report the arm's joints at zero.
# TF must connect the robot's base frame to the camera's camera_base.
perception:
  ros__parameters:
    camera:
      color_topic: /rgb/image_raw  # bgra8
      depth_topic: /depth_to_rgb/image_raw  # 16UC1 or 32FC1
      info_topic: /rgb/camera_info
      trigger_topic: ""
      reliability: reliable
    camera_pose:
      source: tf
