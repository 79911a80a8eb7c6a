format: 1
cards:
  - {name: snowman, at: [0.39, -0.23], yaw_deg: 9, emoji: snowman}
  - {name: sunflower, at: [0.40, 0.02], yaw_deg: -11, emoji: sunflower}
  - {name: rainbow, at: [0.39, 0.26], yaw_deg: 6, emoji: rainbow}
  - {name: candle, at: [0.61, -0.22], yaw_deg: -14, emoji: candle}
objects:
  - {name: pasta, shape: box, size: [0.05, 0.09, 0.04], at: [0.60, 0.02], mass: 0.15,
     text: PASTA, color: [0.85, 0.3, 0.25]}
tasks:
  - instruction: put the pasta on the snowman
    goals: [{object: pasta, relation: "on", target: snowman}]
