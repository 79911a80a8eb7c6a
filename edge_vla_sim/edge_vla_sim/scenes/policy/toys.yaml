# Plain one-step tasks for a policy. The two scenes of this suite share no object.
format: 1
cards:
  - {name: horse, at: [0.37, 0.26], yaw_deg: -8, emoji: horse}
  - {name: guitar, at: [0.37, -0.03], yaw_deg: 10, emoji: guitar}
  - {name: bicycle, at: [0.63, 0.26], yaw_deg: 5, emoji: bicycle}
objects:
  - {name: blue cube, shape: box, size: [0.055, 0.055, 0.05], at: [0.50, 0.12], yaw_deg: -12,
     color: [0.1, 0.25, 0.85]}
  - {name: purple cylinder, shape: cylinder, size: [0.045, 0.045, 0.05], at: [0.63, 0.0],
     color: [0.5, 0.15, 0.7]}
  - {name: yellow ball, shape: sphere, size: [0.05, 0.05, 0.05], at: [0.40, -0.21],
     color: [0.98, 0.85, 0.1]}
  - {name: tray, shape: bin, size: [0.16, 0.16, 0.04], at: [0.60, -0.24], color: [0.9, 0.9, 0.9]}
tasks:
  - instruction: put the blue cube on the horse
    goals: [{object: blue cube, relation: "on", target: horse}]
  - instruction: put the blue cube on the guitar
    goals: [{object: blue cube, relation: "on", target: guitar}]
  - instruction: put the blue cube in the tray
    goals: [{object: blue cube, relation: in, target: tray}]
  - instruction: put the purple cylinder on the bicycle
    goals: [{object: purple cylinder, relation: "on", target: bicycle}]
  - instruction: put the purple cylinder on the guitar
    goals: [{object: purple cylinder, relation: "on", target: guitar}]
  - instruction: put the purple cylinder on the blue cube
    goals: [{object: purple cylinder, relation: "on", target: blue cube}]
  - instruction: put the yellow ball in the tray
    goals: [{object: yellow ball, relation: in, target: tray}]
  - instruction: put the purple cylinder next to the horse
    goals: [{object: purple cylinder, relation: near, target: horse}]
  - instruction: pick up the yellow ball
    goals: [{object: yellow ball, relation: held}]
  - instruction: pick up the blue cube
    goals: [{object: blue cube, relation: held}]
