<?xml version="1.0"?>
<package format="3">
  <name>edge_vla_agent</name>
  <version>0.1.0</version>
  <description>The agent node, which runs goals and skills, and its Python client.</description>
  <maintainer email="maintainers@edge-vla.example">Edge-VLA maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>edge_vla_common</exec_depend>
  <exec_depend>edge_vla_interfaces</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-shapely</exec_depend>
  <exec_depend>python3-typing-extensions</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <test_depend>edge_vla_reasoning</test_depend>
  <test_depend>python3-jsonschema</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
