# A bit of everything, for trying your own instructions.
format: 1
cards:
  - {name: owl, at: [0.36, -0.30], yaw_deg: 8, emoji: owl}
  - {name: seven, at: [0.36, -0.11], yaw_deg: -6, text: "7"}
  - {name: rocket, at: [0.36, 0.09], yaw_deg: 10, emoji: rocket}
  - {name: four, at: [0.36, 0.29], yaw_deg: -9, text: "4"}
  - {name: pizza, at: [0.64, -0.30], yaw_deg: -12, emoji: slice of pizza}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.51, -0.04], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
  - {name: red cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.50, -0.22], yaw_deg: 20,
     color: [0.8, 0.05, 0.05]}
  - {name: blue cube, shape: box, size: [0.05, 0.05, 0.05], at: [0.65, -0.11], yaw_deg: -15,
     color: [0.1, 0.25, 0.85]}
  - {name: green cylinder, shape: cylinder, size: [0.05, 0.05, 0.06], at: [0.65, 0.05],
     color: [0.1, 0.65, 0.2]}
  - {name: yellow ball, shape: sphere, size: [0.05, 0.05, 0.05], at: [0.50, 0.11],
     color: [0.98, 0.85, 0.1]}
  - {name: bin, shape: bin, size: [0.17, 0.17, 0.05], at: [0.61, 0.28], color: [0.3, 0.32, 0.36]}
tasks:
  - instruction: move coffee box to the owl
    goals: [{object: coffee box, relation: "on", target: owl}]
  - instruction: put the red cube on the blue cube
    goals: [{object: red cube, relation: "on", target: blue cube}]
  - instruction: put the yellow ball in the bin
    goals: [{object: yellow ball, relation: in, target: bin}]
  - instruction: move the green cylinder to the largest number
    goals: [{object: green cylinder, relation: "on", target: seven}]
  - instruction: move the blue cube to something to eat
    goals: [{object: blue cube, relation: "on", target: pizza}]
  - instruction: put the red cube in the bin, then move coffee box to the rocket
    ordered: true
    goals:
      - {object: red cube, relation: in, target: bin}
      - {object: coffee box, relation: "on", target: rocket}
  - instruction: pick up the red cube
    goals: [{object: red cube, relation: held}]
  - instruction: point at the rocket
    goals: [{object: rocket, relation: pointed_at}]
  - instruction: move coffee box to the zebra
    goals: []
