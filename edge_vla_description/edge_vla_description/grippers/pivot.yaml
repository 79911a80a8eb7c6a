# A gripper with long, pivoting fingers that is commanded by angle: 0 is open, as on a Robotiq.
urdf: pivot_gripper.urdf
tool_point: {link: tool0, xyz_m: [0.0, 0.0, 0.216]}
gripper:
  joints: [left_finger_joint, right_finger_joint]
  touch_links: [palm, left_finger, right_finger]
  finger: {length_m: 0.14, width_m: 0.024, thickness_m: 0.014}
  palm_size_m: [0.064, 0.124, 0.076]
  openings:
    - {width_m: 0.09, command: 0.0}
    - {width_m: 0.0621, command: 0.1}
    - {width_m: 0.0347, command: 0.2}
    - {width_m: 0.0, command: 0.33}
  squeeze_command: 0.42
  simulation: {stiffness: 30.0, damping: 1.2, max_effort: 8.0, friction: 1.0}
