<?xml version="1.0"?>
<!-- A gripper with long fingers that pivot. At angle 0 they are parallel and 90 mm apart. -->
<robot name="pivot_gripper">
  <material name="gripper_body"><color rgba="0.13 0.14 0.16 1"/></material>
  <material name="gripper_metal"><color rgba="0.72 0.74 0.77 1"/></material>
  <material name="gripper_accent"><color rgba="0.15 0.55 0.85 1"/></material>
  <material name="gripper_rubber"><color rgba="0.04 0.04 0.04 1"/></material>

  <joint name="palm_joint" type="fixed"><parent link="tool0"/><child link="palm"/></joint>
  <link name="palm">
    <inertial>
      <origin xyz="0 0 0.04"/><mass value="0.7"/>
      <inertia ixx="0.001" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.006"/><geometry><cylinder radius="0.036" length="0.012"/></geometry><material name="gripper_metal"/></visual>
    <visual><origin xyz="0 0 0.015"/><geometry><cylinder radius="0.033" length="0.006"/></geometry><material name="gripper_accent"/></visual>
    <visual><origin xyz="0 0 0.029"/><geometry><cylinder radius="0.032" length="0.022"/></geometry><material name="gripper_body"/></visual>
    <visual><origin xyz="0 0 0.053"/><geometry><box size="0.05 0.09 0.034"/></geometry><material name="gripper_body"/></visual>
    <visual><origin xyz="0 0.035 0.053"/><geometry><cylinder radius="0.025" length="0.034"/></geometry><material name="gripper_body"/></visual>
    <visual><origin xyz="0 -0.035 0.053"/><geometry><cylinder radius="0.025" length="0.034"/></geometry><material name="gripper_body"/></visual>
    <visual><origin xyz="0 0 0.053"/><geometry><box size="0.052 0.04 0.008"/></geometry><material name="gripper_accent"/></visual>
    <collision><origin xyz="0 0 0.0185"/><geometry><box size="0.064 0.064 0.035"/></geometry></collision>
    <collision><origin xyz="0 0 0.056"/><geometry><box size="0.052 0.12 0.04"/></geometry></collision>
  </link>

  <joint name="left_finger_joint" type="revolute">
    <parent link="palm"/><child link="left_finger"/>
    <origin xyz="0 0.053 0.076" rpy="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.02" upper="0.34" effort="8" velocity="3"/>
  </joint>
  <link name="left_finger">
    <inertial>
      <origin xyz="0 0 0.05"/><mass value="0.1"/>
      <inertia ixx="0.0004" iyy="0.0004" izz="0.0004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.009" length="0.034"/></geometry><material name="gripper_accent"/></visual>
    <visual><origin xyz="0 0 0.07"/><geometry><box size="0.02 0.006 0.14"/></geometry><material name="gripper_metal"/></visual>
    <visual><origin xyz="0 -0.0055 0.132"/><geometry><box size="0.024 0.005 0.016"/></geometry><material name="gripper_rubber"/></visual>
    <collision><origin xyz="0 0 0.062"/><geometry><box size="0.02 0.006 0.124"/></geometry></collision>
    <collision><origin xyz="0 -0.0025 0.132"/><geometry><box size="0.024 0.011 0.016"/></geometry></collision>
  </link>

  <joint name="right_finger_joint" type="revolute">
    <parent link="palm"/><child link="right_finger"/>
    <origin xyz="0 -0.053 0.076" rpy="0 0 3.14159265359"/><axis xyz="1 0 0"/>
    <limit lower="-0.02" upper="0.34" effort="8" velocity="3"/>
  </joint>
  <link name="right_finger">
    <inertial>
      <origin xyz="0 0 0.05"/><mass value="0.1"/>
      <inertia ixx="0.0004" iyy="0.0004" izz="0.0004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.009" length="0.034"/></geometry><material name="gripper_accent"/></visual>
    <visual><origin xyz="0 0 0.07"/><geometry><box size="0.02 0.006 0.14"/></geometry><material name="gripper_metal"/></visual>
    <visual><origin xyz="0 -0.0055 0.132"/><geometry><box size="0.024 0.005 0.016"/></geometry><material name="gripper_rubber"/></visual>
    <collision><origin xyz="0 0 0.062"/><geometry><box size="0.02 0.006 0.124"/></geometry></collision>
    <collision><origin xyz="0 -0.0025 0.132"/><geometry><box size="0.024 0.011 0.016"/></geometry></collision>
  </link>
</robot>
