format: 1
keep_out:
  - name: laptop corner
    reason: The operator's laptop stands there.
    zone: {min_m: [0.55, -0.45, 0], max_m: [0.80, -0.25, 0.30]}
never_move:
  - name: reference part
    reason: The gauge is calibrated on it.
    thing: the red cube
  - name: inspection area
    reason: Parts there await inspection.
    zone: {min_m: [0.28, 0.25, 0], max_m: [0.40, 0.38, 0.20]}
speed_caps:
  - name: open cell
    reason: The cell has no fence.
    joint_deg_s: 90
  - name: hand-over
    reason: People reach in here.
    tool_m_s: 0.25
    zone: {min_m: [0.60, -0.20, 0], max_m: [0.90, 0.20, 0.40]}
