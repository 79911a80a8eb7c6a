# The topics between ROS and Gazebo. Both ros_gz_bridge and the portable bridge read this file.
- ros_topic_name: /clock
  gz_topic_name: /edge_vla/clock
  ros_type_name: rosgraph_msgs/msg/Clock
  gz_type_name: gz.msgs.Clock
  direction: GZ_TO_ROS

- ros_topic_name: joint_states
  gz_topic_name: /edge_vla/joint_states
  ros_type_name: sensor_msgs/msg/JointState
  gz_type_name: gz.msgs.Model
  direction: GZ_TO_ROS

- ros_topic_name: arm/joint_trajectory
  gz_topic_name: /edge_vla/arm/joint_trajectory
  ros_type_name: trajectory_msgs/msg/JointTrajectory
  gz_type_name: gz.msgs.JointTrajectory
  direction: ROS_TO_GZ

- ros_topic_name: gripper/command
  gz_topic_name: /edge_vla/gripper/command
  ros_type_name: std_msgs/msg/Float64
  gz_type_name: gz.msgs.Double
  direction: ROS_TO_GZ

- ros_topic_name: camera/color/image_raw
  gz_topic_name: /edge_vla/camera/color
  ros_type_name: sensor_msgs/msg/Image
  gz_type_name: gz.msgs.Image
  direction: GZ_TO_ROS

- ros_topic_name: camera/depth/image_raw
  gz_topic_name: /edge_vla/camera/depth
  ros_type_name: sensor_msgs/msg/Image
  gz_type_name: gz.msgs.Image
  direction: GZ_TO_ROS

- ros_topic_name: camera/camera_info
  gz_topic_name: /edge_vla/camera/camera_info
  ros_type_name: sensor_msgs/msg/CameraInfo
  gz_type_name: gz.msgs.CameraInfo
  direction: GZ_TO_ROS

- ros_topic_name: camera/trigger
  gz_topic_name: /edge_vla/camera/trigger
  ros_type_name: std_msgs/msg/Bool
  gz_type_name: gz.msgs.Boolean
  direction: ROS_TO_GZ

- ros_topic_name: camera/coarse_depth/image_raw
  gz_topic_name: /edge_vla/camera/coarse_depth
  ros_type_name: sensor_msgs/msg/Image
  gz_type_name: gz.msgs.Image
  direction: GZ_TO_ROS

- ros_topic_name: camera/coarse_depth/trigger
  gz_topic_name: /edge_vla/camera/coarse_depth/trigger
  ros_type_name: std_msgs/msg/Bool
  gz_type_name: gz.msgs.Boolean
  direction: ROS_TO_GZ
