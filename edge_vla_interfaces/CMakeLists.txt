cmake_minimum_required(VERSION 3.16)
project(edge_vla_interfaces)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(action_msgs REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/ArmState.msg
  msg/BodyFeatures.msg
  msg/CameraView.msg
  msg/Chunk.msg
  msg/Entity.msg
  msg/Heartbeat.msg
  msg/JointTrace.msg
  msg/Outline.msg
  msg/Recognition.msg
  msg/Scene.msg
  msg/SkillDescription.msg
  msg/Solid.msg
  msg/Step.msg
  msg/SupportSurface.msg
  msg/Timings.msg
  srv/ListSkills.srv
  srv/Observe.srv
  srv/Steer.srv
  action/Consult.action
  action/Embed.action
  action/ExecuteInstruction.action
  action/Follow.action
  action/Ground.action
  action/Manipulate.action
  action/Query.action
  action/RunSkill.action
  DEPENDENCIES action_msgs builtin_interfaces geometry_msgs sensor_msgs std_msgs
)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(test_interfaces test/test_interfaces.py)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
