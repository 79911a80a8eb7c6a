# Unseen suite. Food.
format: 1
cards:
  - {name: broccoli, at: [0.6, 0.09], yaw_deg: 1, emoji: broccoli}
  - {name: pretzel, at: [0.61, -0.11], yaw_deg: -23, emoji: pretzel}
  - {name: avocado, at: [0.38, 0.27], yaw_deg: 21, emoji: avocado}
  - {name: croissant, at: [0.37, 0.09], yaw_deg: -9, emoji: croissant}
  - {name: watermelon, at: [0.37, -0.27], yaw_deg: 0, emoji: watermelon}
objects:
  - {name: tuna, at: [0.37, -0.08], yaw_deg: -17, shape: cylinder, size: [0.065, 0.065, 0.04],
     color: [0.75, 0.85, 0.9], text: "TUNA", font: serif-bold}
  - {name: mints, at: [0.62, -0.29], yaw_deg: -2, shape: box, size: [0.05, 0.07, 0.04],
     color: [0.6, 0.9, 0.75], text: "MINTS", font: mono-bold}
tasks:
  - instruction: put the tuna on the pretzel
    category: Symbol
    goals: [{object: tuna, relation: "on", target: pretzel}]
  - instruction: please move the mints over to the avocado
    category: Symbol
    goals: [{object: mints, relation: "on", target: avocado}]
  - instruction: pick up the can of tuna and put it beside the watermelon
    category: Symbol
    goals: [{object: tuna, relation: near, target: watermelon}]
  - instruction: place the mints on the French pastry
    category: Reasoning
    goals: [{object: mints, relation: "on", target: croissant}]
  - instruction: put the tuna on the pineapple
    category: Absent
    goals: []
