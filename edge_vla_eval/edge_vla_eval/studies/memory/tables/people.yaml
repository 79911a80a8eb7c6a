format: 1
cards:
  - {name: princess, at: [0.39, -0.23], yaw_deg: 9, emoji: princess}
  - {name: police officer, at: [0.40, 0.02], yaw_deg: -11, emoji: police officer}
  - {name: baby, at: [0.39, 0.26], yaw_deg: 6, emoji: baby}
  - {name: guardsman, at: [0.61, -0.22], yaw_deg: -14, emoji: guardsman}
objects:
  - {name: peanuts, shape: box, size: [0.055, 0.08, 0.045], at: [0.60, 0.02], mass: 0.1,
     emoji: peanuts, text: PEANUTS, color: [0.75, 0.4, 0.15]}
tasks:
  - instruction: put the peanuts on the baby
    goals: [{object: peanuts, relation: "on", target: baby}]
