# A parallel gripper that opens 85 mm and is commanded in metres per finger.
urdf: parallel_gripper.urdf
tool_point: {link: tool0, xyz_m: [0.0, 0.0, 0.156]}
gripper:
  joints: [left_finger_joint, right_finger_joint]
  touch_links: [palm, left_finger, right_finger]
  finger: {length_m: 0.08, width_m: 0.022, thickness_m: 0.01}
  palm_size_m: [0.064, 0.12, 0.076]
  openings:
    - {width_m: 0.0, command: 0.0}
    - {width_m: 0.085, command: 0.0425}
  squeeze_command: -0.015
  simulation: {stiffness: 1500.0, damping: 60.0, max_effort: 60.0, friction: 1.0}
