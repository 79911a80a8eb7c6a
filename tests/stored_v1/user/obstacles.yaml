format: 1
obstacles:
  - {name: back wall, size: [0.05, 2.0, 1.5], at: [-0.5, 0.0, 0.75]}
  - {name: camera post, shape: cylinder, size: [0.06, 0.06, 1.2], at: [0.9, 0.0, 0.6]}
  - {name: shelf, size: [0.3, 0.6, 0.02], at: [0.2, -0.7, 0.5], rpy_deg: [0, 0, 30]}
