# Unseen suite. Animals.
format: 1
cards:
  - {name: giraffe, at: [0.6, -0.28], yaw_deg: 0, emoji: giraffe face}
  - {name: hedgehog, at: [0.39, 0.09], yaw_deg: -24, emoji: hedgehog}
  - {name: octopus, at: [0.62, 0.28], yaw_deg: 14, emoji: octopus}
  - {name: penguin, at: [0.62, 0.08], yaw_deg: -23, emoji: penguin}
  - {name: snail, at: [0.61, -0.09], yaw_deg: 6, emoji: snail}
objects:
  - {name: raisins, at: [0.38, -0.1], yaw_deg: 17, shape: box, size: [0.05, 0.08, 0.045],
     color: [0.95, 0.8, 0.3], text: "RAISINS", font: mono-bold}
  - {name: maroon brick, at: [0.38, 0.28], yaw_deg: -5, shape: box, size: [0.04, 0.07, 0.035],
     color: [0.45, 0.05, 0.1]}
tasks:
  - instruction: move the raisins to the hedgehog
    category: Symbol
    goals: [{object: raisins, relation: "on", target: hedgehog}]
  - instruction: put the maroon brick on top of the octopus
    category: Symbol
    goals: [{object: maroon brick, relation: "on", target: octopus}]
  - instruction: place the box of raisins to the left of the penguin
    category: Symbol
    goals: [{object: raisins, relation: left_of, target: penguin}]
  - instruction: bring the raisins to the animal with the long neck
    category: Reasoning
    goals: [{object: raisins, relation: "on", target: giraffe}]
  - instruction: move the raisins to the kangaroo
    category: Absent
    goals: []
