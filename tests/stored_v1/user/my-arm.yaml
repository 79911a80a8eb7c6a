# A UR5 with a parallel gripper that opens 85 mm and is commanded in metres per finger.
format: 1
urdf:
  - package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf
  - parallel_gripper.urdf
srdf: ur5.srdf
planning_group: arm
base_frame: base_link
tool_point: {link: tool0, xyz_m: [0.0, 0.0, 0.156]}

# At home the gripper points down just beside the camera's view, even if that pitches 10 degrees.
joints:
  - name: shoulder_pan_joint
    home_rad: 0.8159
    lower_rad: -3.14
    upper_rad: 3.14
    <<: &speeds {velocity_rad_s: 3.1415, acceleration_rad_s2: 5.0, braking_rad_s2: 10.0}
  - name: shoulder_lift_joint
    home_rad: -1.555
    lower_rad: -3.14
    upper_rad: 0.0
    <<: *speeds
  - name: elbow_joint
    home_rad: 1.2994
    lower_rad: -3.14
    upper_rad: 3.14
    <<: *speeds
  - name: wrist_1_joint
    home_rad: -1.3152
    lower_rad: -6.28
    upper_rad: 6.28
    <<: *speeds
  - name: wrist_2_joint
    home_rad: -1.5708
    lower_rad: -6.28
    upper_rad: 6.28
    <<: *speeds
  - name: wrist_3_joint
    home_rad: 0.0
    lower_rad: -6.28
    upper_rad: 6.28
    <<: *speeds

gripper:
  joints: [left_finger_joint, right_finger_joint]
  touch_links: [palm, left_finger, right_finger]
  finger: {length_m: 0.08, width_m: 0.022, thickness_m: 0.01}
  palm_size_m: [0.064, 0.12, 0.076]
  openings:
    - {width_m: 0.0, command: 0.0}
    - {width_m: 0.085, command: 0.0425}
  simulation: {stiffness: 1500.0, damping: 60.0, max_effort: 60.0, friction: 1.0}
