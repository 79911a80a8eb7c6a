# Unseen suite. Things, by name and by use.
format: 1
cards:
  - {name: saxophone, at: [0.39, 0.11], yaw_deg: -2, emoji: saxophone}
  - {name: telescope, at: [0.39, -0.1], yaw_deg: -23, emoji: telescope}
  - {name: hourglass, at: [0.61, 0.11], yaw_deg: 13, emoji: hourglass with flowing sand}
  - {name: magnet, at: [0.38, -0.27], yaw_deg: -1, emoji: magnet}
  - {name: cactus, at: [0.61, -0.27], yaw_deg: -5, emoji: cactus}
objects:
  - {name: cocoa carton, at: [0.62, 0.28], yaw_deg: -7, shape: box, size: [0.055, 0.075, 0.05],
     color: [0.2, 0.3, 0.55], text: "COCOA", font: serif-bold}
  - {name: maroon brick, at: [0.6, -0.1], yaw_deg: -7, shape: box, size: [0.04, 0.07, 0.035],
     color: [0.45, 0.05, 0.1]}
tasks:
  - instruction: lay the maroon brick on the magnet
    category: Symbol
    goals: [{object: maroon brick, relation: "on", target: magnet}]
  - instruction: the cocoa carton goes on the cactus
    category: Symbol
    goals: [{object: cocoa carton, relation: "on", target: cactus}]
  - instruction: move the cocoa to something you would play jazz on
    category: Reasoning
    goals: [{object: cocoa carton, relation: "on", target: saxophone}]
  - instruction: put the cocoa carton on what an astronomer uses
    category: Reasoning
    goals: [{object: cocoa carton, relation: "on", target: telescope}]
  - instruction: put the brick near the hourglass
    category: Symbol
    goals: [{object: maroon brick, relation: near, target: hourglass}]
