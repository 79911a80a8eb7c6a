<?xml version="1.0"?>
<package format="3">
  <name>edge_vla_eval</name>
  <version>0.1.0</version>
  <description>Benchmarks, studies and a reference policy, for evaluating Edge-VLA in simulation.</description>
  <maintainer email="maintainers@edge-vla.example">Edge-VLA maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>edge_vla_agent</exec_depend>
  <exec_depend>edge_vla_bringup</exec_depend>
  <exec_depend>edge_vla_common</exec_depend>
  <exec_depend>edge_vla_control</exec_depend>
  <exec_depend>edge_vla_description</exec_depend>
  <exec_depend>edge_vla_interfaces</exec_depend>
  <exec_depend>edge_vla_perception</exec_depend>
  <exec_depend>edge_vla_reasoning</exec_depend>
  <exec_depend>edge_vla_sim</exec_depend>
  <exec_depend>edge_vla_skills</exec_depend>
  <exec_depend>edge_vla_tools</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-shapely</exec_depend>
  <exec_depend>python3-websockets</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_srvs</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
