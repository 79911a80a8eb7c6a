<?xml version="1.0"?>
<!-- A parallel gripper that opens 85 mm. Each joint's position is half of the opening. -->
<robot name="parallel_gripper">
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
    <visual><origin xyz="0 0 0.073"/><geometry><box size="0.028 0.116 0.006"/></geometry><material name="gripper_metal"/></visual>
    <collision><origin xyz="0 0 0.0185"/><geometry><box size="0.064 0.064 0.035"/></geometry></collision>
    <collision><origin xyz="0 0 0.056"/><geometry><box size="0.052 0.12 0.04"/></geometry></collision>
  </link>

  <joint name="left_finger_joint" type="prismatic">
    <parent link="palm"/><child link="left_finger"/>
    <origin xyz="0 0 0.076" rpy="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.002" upper="0.0445" effort="60" velocity="0.5"/>
  </joint>
  <link name="left_finger">
    <inertial>
      <origin xyz="0 0.005 0.03"/><mass value="0.08"/>
      <inertia ixx="5e-05" iyy="5e-05" izz="5e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.007 0.007"/><geometry><box size="0.03 0.014 0.014"/></geometry><material name="gripper_body"/></visual>
    <visual><origin xyz="0 0.0065 0.04"/><geometry><box size="0.02 0.007 0.08"/></geometry><material name="gripper_metal"/></visual>
    <visual><origin xyz="0 0.0015 0.06"/><geometry><box size="0.022 0.003 0.04"/></geometry><material name="gripper_rubber"/></visual>
    <collision><origin xyz="0 0.005 0.04"/><geometry><box size="0.022 0.01 0.08"/></geometry></collision>
  </link>

  <joint name="right_finger_joint" type="prismatic">
    <parent link="palm"/><child link="right_finger"/>
    <origin xyz="0 0 0.076" rpy="0 0 3.14159265359"/><axis xyz="0 1 0"/>
    <limit lower="-0.002" upper="0.0445" effort="60" velocity="0.5"/>
  </joint>
  <link name="right_finger">
    <inertial>
      <origin xyz="0 0.005 0.03"/><mass value="0.08"/>
      <inertia ixx="5e-05" iyy="5e-05" izz="5e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.007 0.007"/><geometry><box size="0.03 0.014 0.014"/></geometry><material name="gripper_body"/></visual>
    <visual><origin xyz="0 0.0065 0.04"/><geometry><box size="0.02 0.007 0.08"/></geometry><material name="gripper_metal"/></visual>
    <visual><origin xyz="0 0.0015 0.06"/><geometry><box size="0.022 0.003 0.04"/></geometry><material name="gripper_rubber"/></visual>
    <collision><origin xyz="0 0.005 0.04"/><geometry><box size="0.022 0.01 0.08"/></geometry></collision>
  </link>
</robot>
