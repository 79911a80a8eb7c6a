format: 1
cards:
  - {name: square, image: square.png, at: [0.55, 0.10], yaw_deg: 10, size: 0.11}
  - {name: seven, text: "7", at: [0.40, 0.20]}
objects:
  - {name: red cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.6, -0.2], color: [0.8, 0.05, 0.05]}
  - {name: bin, shape: bin, size: [0.18, 0.18, 0.05], at: [0.62, 0.26], color: [0.2, 0.2, 0.2]}
tasks:
  - instruction: move the red cube to the square
    goals: [{object: red cube, relation: "on", target: square}]
  - instruction: move the red cube to the zebra
    goals: []          # nothing may move
