# RT2-Sim24: pictures of things.
format: 1
cards:
  - {name: tree, at: [0.39, 0.22], yaw_deg: -10, emoji: deciduous tree}
  - {name: duck, at: [0.61, 0.10], yaw_deg: 18, emoji: duck}
  - {name: apple, at: [0.60, -0.22], yaw_deg: 6, emoji: red apple}
  - {name: car, at: [0.38, -0.02], yaw_deg: -16, emoji: automobile}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.42, -0.24], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
tasks:
  - instruction: move coffee box to tree
    category: Symbol
    goals: [{object: coffee box, relation: "on", target: tree}]
  - instruction: move coffee box to duck
    category: Symbol
    goals: [{object: coffee box, relation: "on", target: duck}]
  - instruction: move coffee box to apple
    category: Symbol
    goals: [{object: coffee box, relation: "on", target: apple}]
