# A Universal Robots UR5. A gripper is mounted on its link tool0.
urdf: package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf
srdf: ur5.srdf
planning_group: arm
base_frame: base_link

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
