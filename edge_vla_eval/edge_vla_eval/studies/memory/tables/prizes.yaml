format: 1
cards:
  - {name: violin, at: [0.39, -0.23], yaw_deg: 9, emoji: violin}
  - {name: trophy, at: [0.40, 0.02], yaw_deg: -11, emoji: trophy}
  - {name: crown, at: [0.39, 0.26], yaw_deg: 6, emoji: crown}
  - {name: anchor, at: [0.61, -0.22], yaw_deg: -14, emoji: anchor}
objects:
  - {name: beans, shape: cylinder, size: [0.06, 0.06, 0.05], at: [0.60, 0.02], mass: 0.2,
     text: BEANS, color: [0.2, 0.6, 0.55]}
  - {name: brown ball, shape: sphere, size: [0.05, 0.05, 0.05], at: [0.60, 0.22],
     color: [0.4, 0.22, 0.1]}
tasks:
  - instruction: put the beans on the trophy
    goals: [{object: beans, relation: "on", target: trophy}]
