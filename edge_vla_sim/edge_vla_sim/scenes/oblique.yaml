# For trying the oblique camera, whose depth is as noisy as a real one's.
format: 1
camera: {view: oblique}
depth_noise: true
objects:
  - {name: blue cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.55, -0.15], color: [0.1, 0.25, 0.8]}
  - {name: bin, shape: bin, size: [0.18, 0.18, 0.05], at: [0.5, 0.2], color: [0.35, 0.4, 0.45]}
tasks:
  - instruction: put the blue cube in the grey bin
    goals: [{object: blue cube, relation: in, target: bin}]
