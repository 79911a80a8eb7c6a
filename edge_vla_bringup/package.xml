<?xml version="1.0"?>
<package format="3">
  <name>edge_vla_bringup</name>
  <version>0.1.0</version>
  <description>Launch files, parameters, the lifecycle manager and the portable runner.</description>
  <maintainer email="maintainers@edge-vla.example">Edge-VLA maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>edge_vla_agent</exec_depend>
  <exec_depend>edge_vla_common</exec_depend>
  <exec_depend>edge_vla_control</exec_depend>
  <exec_depend>edge_vla_description</exec_depend>
  <exec_depend>edge_vla_interfaces</exec_depend>
  <exec_depend>edge_vla_perception</exec_depend>
  <exec_depend>edge_vla_reasoning</exec_depend>
  <exec_depend>edge_vla_sim</exec_depend>
  <exec_depend>edge_vla_skills</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>robot_state_publisher</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>ros_gz_bridge</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>tf2_ros</exec_depend>

  <test_depend>python3-numpy</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>python3-yaml</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
