format: 1
address: ws://127.0.0.1:8000
api_key_variable: POLICY_KEY
observation:
  observation/image: {source: image, size: [224, 224]}
  observation/wrist_image: {source: blank_image, size: [224, 224]}
  observation/state: {source: state}
  prompt: {source: prompt}
actions: {space: velocity, rate_hz: 15, horizon: 8, ask_ahead_s: 0.3}
gripper: {open: 0.0, closed: 1.0}
