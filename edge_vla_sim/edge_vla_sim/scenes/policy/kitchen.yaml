# Plain one-step tasks for a policy. The two scenes of this suite share no object.
format: 1
cards:
  - {name: banana, at: [0.37, -0.27], yaw_deg: 7, emoji: banana}
  - {name: carrot, at: [0.37, 0.02], yaw_deg: -9, emoji: carrot}
  - {name: cake, at: [0.63, -0.27], yaw_deg: 11, emoji: birthday cake}
objects:
  - {name: milk box, shape: box, size: [0.05, 0.07, 0.06], at: [0.50, -0.12], mass: 0.2,
     emoji: glass of milk, text: MILK, color: [0.55, 0.75, 0.95]}
  - {name: red cube, shape: box, size: [0.045, 0.045, 0.045], at: [0.63, 0.01], yaw_deg: 15,
     color: [0.8, 0.05, 0.05]}
  - {name: green ball, shape: sphere, size: [0.05, 0.05, 0.05], at: [0.40, 0.20],
     color: [0.1, 0.65, 0.2]}
  - {name: bin, shape: bin, size: [0.16, 0.16, 0.05], at: [0.60, 0.24], color: [0.3, 0.32, 0.36]}
tasks:
  - instruction: put the milk box on the banana
    goals: [{object: milk box, relation: "on", target: banana}]
  - instruction: put the milk box on the cake
    goals: [{object: milk box, relation: "on", target: cake}]
  - instruction: put the milk box in the bin
    goals: [{object: milk box, relation: in, target: bin}]
  - instruction: put the red cube on the carrot
    goals: [{object: red cube, relation: "on", target: carrot}]
  - instruction: put the red cube on the banana
    goals: [{object: red cube, relation: "on", target: banana}]
  - instruction: put the red cube on the milk box
    goals: [{object: red cube, relation: "on", target: milk box}]
  - instruction: put the green ball in the bin
    goals: [{object: green ball, relation: in, target: bin}]
  - instruction: put the red cube next to the cake
    goals: [{object: red cube, relation: near, target: cake}]
  - instruction: pick up the green ball
    goals: [{object: green ball, relation: held}]
  - instruction: pick up the milk box
    goals: [{object: milk box, relation: held}]
