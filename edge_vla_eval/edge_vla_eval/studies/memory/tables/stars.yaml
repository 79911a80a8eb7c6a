format: 1
cards:
  - {name: Lionel Messi, at: [0.39, -0.23], yaw_deg: 9,
     emoji: bust in silhouette, text: Lionel Messi}
  - {name: Meryl Streep, at: [0.40, 0.02], yaw_deg: -11,
     emoji: bust in silhouette, text: Meryl Streep}
  - {name: Bruno Mars, at: [0.39, 0.26], yaw_deg: 6,
     emoji: bust in silhouette, text: Bruno Mars}
  - {name: Jackie Chan, at: [0.61, -0.22], yaw_deg: -14,
     emoji: bust in silhouette, text: Jackie Chan}
objects:
  - {name: salt, shape: box, size: [0.05, 0.06, 0.07], at: [0.60, 0.02], mass: 0.2,
     text: SALT, color: [0.35, 0.55, 0.85]}
tasks:
  - instruction: put the salt on Meryl Streep
    goals: [{object: salt, relation: "on", target: Meryl Streep}]
