# RT2-Sim24: numbers and sums.
format: 1
cards:
  - {name: "2", at: [0.39, -0.24], yaw_deg: -9, text: "2"}
  - {name: "3", at: [0.40, 0.22], yaw_deg: 12, text: "3"}
  - {name: "6", at: [0.61, 0.25], yaw_deg: -6, text: "6"}
  - {name: "1", at: [0.62, -0.22], yaw_deg: 16, text: "1"}
  - {name: "5", at: [0.38, -0.01], yaw_deg: 5, text: "5"}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.59, 0.01], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
tasks:
  - instruction: move coffee box to 2
    category: Reasoning
    goals: [{object: coffee box, relation: "on", target: "2"}]
  - instruction: move coffee box to the sum of two plus one
    category: Reasoning
    goals: [{object: coffee box, relation: "on", target: "3"}]
  - instruction: move coffee box to the answer of three times two
    category: Reasoning
    goals: [{object: coffee box, relation: "on", target: "6"}]
  - instruction: move coffee box to the smallest number
    category: Reasoning
    goals: [{object: coffee box, relation: "on", target: "1"}]
