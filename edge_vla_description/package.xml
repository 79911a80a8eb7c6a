<?xml version="1.0"?>
<package format="3">
  <name>edge_vla_description</name>
  <version>0.1.0</version>
  <description>Robot profiles: URDF, SRDF, limits, home pose, tool point and gripper.</description>
  <maintainer email="maintainers@edge-vla.example">Edge-VLA maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>edge_vla_common</exec_depend>
  <exec_depend>example-robot-data</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>

  <test_depend>python3-pytest</test_depend>
  <test_depend>python3-yaml</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
