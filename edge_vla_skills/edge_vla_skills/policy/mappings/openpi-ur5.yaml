# The keys of openpi's UR5 fine-tuning outline. No such checkpoint has been run here.
format: 1
description: A checkpoint fine-tuned after openpi's UR5 outline.
address: ws://127.0.0.1:8000
joints:
  - shoulder_pan_joint
  - shoulder_lift_joint
  - elbow_joint
  - wrist_1_joint
  - wrist_2_joint
  - wrist_3_joint
observation:
  base_rgb: {source: image, size: [224, 224]}
  wrist_rgb: {source: blank_image, size: [224, 224]}  # There is no camera on the wrist.
  joints: {source: joints}
  gripper: {source: gripper}
  prompt: {source: prompt}
# Set the rate to that of the data that the checkpoint was trained on.
actions: {space: absolute, rate_hz: 20, horizon: 16}
gripper: {open: 0.0, closed: 1.0}
