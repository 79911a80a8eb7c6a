# RT2-Sim24: letters and digits.
format: 1
cards:
  - {name: "X", at: [0.39, -0.25], yaw_deg: 8, text: "X"}
  - {name: "3", at: [0.40, 0.03], yaw_deg: -12, text: "3"}
  - {name: "Y", at: [0.58, 0.24], yaw_deg: 15, text: "Y"}
  - {name: "A", at: [0.39, 0.26], yaw_deg: -5, text: "A"}
  - {name: "8", at: [0.62, -0.24], yaw_deg: -20, text: "8"}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.60, 0.00], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
tasks:
  - instruction: move coffee box to X
    category: Symbol
    goals: [{object: coffee box, relation: "on", target: "X"}]
  - instruction: move coffee box to 3
    category: Symbol
    goals: [{object: coffee box, relation: "on", target: "3"}]
  - instruction: move coffee box to Y
    category: Symbol
    goals: [{object: coffee box, relation: "on", target: "Y"}]
