format: 1
cards:
  - {name: dolphin, at: [0.39, -0.23], yaw_deg: 9, emoji: dolphin}
  - {name: koala, at: [0.40, 0.02], yaw_deg: -11, emoji: koala}
  - {name: butterfly, at: [0.39, 0.26], yaw_deg: 6, emoji: butterfly}
  - {name: crab, at: [0.61, -0.22], yaw_deg: -14, emoji: crab}
objects:
  - {name: rice, shape: box, size: [0.05, 0.08, 0.05], at: [0.60, 0.02], mass: 0.2,
     text: RICE, color: [0.9, 0.8, 0.45]}
tasks:
  - instruction: put the rice on the koala
    goals: [{object: rice, relation: "on", target: koala}]
