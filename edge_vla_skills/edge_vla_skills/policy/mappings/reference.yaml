format: 1
description: The reference policy, which `edge-vla policy serve` runs. It is no VLA.
address: ws://127.0.0.1:8000
timeout_s: 60  # An episode's first reply encodes each thing on the table, on the CPU.
observation:
  image: {source: image}
  depth: {source: depth}
  intrinsics: {source: intrinsics}
  camera_pose: {source: camera_pose}
  joints: {source: joints}
  gripper: {source: gripper}
  prompt: {source: prompt}
actions: {space: absolute, rate_hz: 10, horizon: 20}
gripper: {open: 0.0, closed: 1.0}
