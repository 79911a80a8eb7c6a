format: 1
cards:
  - {name: lemon, at: [0.39, -0.23], yaw_deg: 9, emoji: lemon}
  - {name: mushroom, at: [0.40, 0.02], yaw_deg: -11, emoji: mushroom}
  - {name: doughnut, at: [0.39, 0.26], yaw_deg: 6, emoji: doughnut}
  - {name: cookie, at: [0.61, -0.22], yaw_deg: -14, emoji: cookie}
objects:
  - {name: salt, shape: box, size: [0.05, 0.06, 0.07], at: [0.60, 0.02], mass: 0.2,
     text: SALT, color: [0.35, 0.55, 0.85]}
  - {name: pink cube, shape: box, size: [0.045, 0.045, 0.045], at: [0.60, 0.22],
     color: [0.95, 0.5, 0.7]}
tasks:
  - instruction: put the salt on the lemon
    goals: [{object: salt, relation: "on", target: lemon}]
