# For trying `edge-vla calibrate`: the camera has been moved, and the gripper carries the marker.
format: 1
camera: {shift_m: [0.06, 0.0, 0.08], pitch_deg: 12, yaw_deg: 9}
gripper_card:
  at: [0.11, 0.0, -0.1]
  pattern:
    - "................"
    - ".######..######."
    - ".#.####..#.#..#."
    - ".##..##..######."
    - ".#.####..###.##."
    - ".#.#..#..#.#..#."
    - ".######..######."
    - "................"
    - "................"
    - ".######..######."
    - ".#..###..#..#.#."
    - ".#..###..#..#.#."
    - ".#..#.#..#.####."
    - ".##.#.#..###.##."
    - ".######..######."
    - "................"
cards:
  - {name: green mat, at: [0.42, 0.2], color: [0.1, 0.6, 0.2]}
objects:
  - {name: red cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.55, -0.15], color: [0.8, 0.05, 0.05]}
tasks:
  - instruction: put the red cube on the green mat
    goals: [{object: red cube, relation: "on", target: green mat}]
