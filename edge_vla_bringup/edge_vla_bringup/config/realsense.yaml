# A RealSense camera, started with
#   ros2 launch realsense2_camera rs_launch.py align_depth.enable:=true enable_sync:=true
# TF must connect the robot's base frame to the camera's camera_link.
perception:
  ros__parameters:
    camera:
      color_topic: /camera/camera/color/image_raw
      depth_topic: /camera/camera/aligned_depth_to_color/image_raw  # 16UC1
      info_topic: /camera/camera/aligned_depth_to_color/camera_info
      trigger_topic: ""
      # Best effort matches every setting of color_qos and depth_qos, but may drop large frames.
      reliability: best_effort
    camera_pose:
      source: tf
