format: 1
cards:
  - {name: sailboat, at: [0.39, -0.23], yaw_deg: 9, emoji: sailboat}
  - {name: taxi, at: [0.40, 0.02], yaw_deg: -11, emoji: taxi}
  - {name: tent, at: [0.39, 0.26], yaw_deg: 6, emoji: tent}
  - {name: volcano, at: [0.61, -0.22], yaw_deg: -14, emoji: volcano}
objects:
  - {name: peanuts, shape: box, size: [0.055, 0.08, 0.045], at: [0.60, 0.02], mass: 0.1,
     emoji: peanuts, text: PEANUTS, color: [0.75, 0.4, 0.15]}
tasks:
  - instruction: put the peanuts on the taxi
    goals: [{object: peanuts, relation: "on", target: taxi}]
