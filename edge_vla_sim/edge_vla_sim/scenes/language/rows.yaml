# Suite `language`: things told apart by place and size. Left and right are the camera's.
# A model wrote this file. The parser has since been corrected on it, so it is not held out.
format: 1
cards:
  - {name: duck, at: [0.36, -0.26], yaw_deg: 6, emoji: duck}
  - {name: moon, at: [0.36, 0.00], yaw_deg: -8, emoji: crescent moon}
  - {name: car, at: [0.36, 0.26], yaw_deg: 5, emoji: automobile}
objects:
  - {name: large cube, shape: box, size: [0.06, 0.06, 0.06], at: [0.54, -0.30],
     yaw_deg: 8, color: [0.1, 0.25, 0.85]}
  - {name: small cube, shape: box, size: [0.03, 0.03, 0.03], at: [0.55, -0.10],
     yaw_deg: -10, color: [0.1, 0.25, 0.85]}
  - {name: medium cube, shape: box, size: [0.042, 0.042, 0.042], at: [0.54, 0.10],
     yaw_deg: 12, color: [0.1, 0.25, 0.85]}
  - {name: green cylinder, shape: cylinder, size: [0.05, 0.05, 0.06], at: [0.67, -0.32],
     color: [0.1, 0.65, 0.2]}
  - {name: red ball, shape: sphere, size: [0.05, 0.05, 0.05], at: [0.66, 0.10],
     color: [0.8, 0.05, 0.05]}
  - {name: bin, shape: bin, size: [0.15, 0.15, 0.05], at: [0.63, 0.29],
     color: [0.3, 0.32, 0.36]}
tasks:
  - instruction: "put the green cylinder on the leftmost card"
    category: Spatial
    goals: [{object: green cylinder, relation: "on", target: duck}]
  - instruction: "move the cube nearest the ball to the moon"
    category: Spatial
    goals: [{object: medium cube, relation: "on", target: moon}]
  - instruction: "put the rightmost cube in the bin"
    category: Spatial
    goals: [{object: medium cube, relation: in, target: bin}]
  - instruction: "put the green cylinder on the card in the middle"
    category: Spatial
    goals: [{object: green cylinder, relation: "on", target: moon}]
  - instruction: "move the cube on the left to the car"
    category: Spatial
    goals: [{object: large cube, relation: "on", target: car}]
  - instruction: "put the smallest cube on the biggest cube"
    category: Spatial
    goals: [{object: small cube, relation: "on", target: large cube}]
  - instruction: "put the green cylinder to the right of the duck"
    category: Spatial
    goals: [{object: green cylinder, relation: right_of, target: duck}]
  - instruction: "place the block that is farthest from the bin on the moon"
    category: Spatial
    goals: [{object: large cube, relation: "on", target: moon}]
  - instruction: "put the red ball on the card between the duck and the car"
    category: Spatial
    goals: [{object: red ball, relation: "on", target: moon}]
  - instruction: "pick up the cube next to the green cylinder"
    category: Spatial
    goals: [{object: large cube, relation: held}]
  - instruction: "move the middle cube to the card to the right of the moon"
    category: Spatial
    goals: [{object: small cube, relation: "on", target: car}]
  - instruction: "Would you be so kind as to point at the duck?"
    category: Politeness
    goals: [{object: duck, relation: pointed_at}]
  - instruction: "position the green cylinder beside the moon"
    category: Synonyms
    goals: [{object: green cylinder, relation: near, target: moon}]
  - instruction: "shift the little blue block onto the duck"
    category: Synonyms
    goals: [{object: small cube, relation: "on", target: duck}]
  - instruction: "put the gren cylinder on teh car"
    category: Typing
    goals: [{object: green cylinder, relation: "on", target: car}]
  - instruction: "Find the red ball, pick it up and drop it in the bin."
    category: Order
    goals: [{object: red ball, relation: in, target: bin}]
  - instruction: "Not the duck: put the green cylinder on the moon."
    category: Exclusion
    goals: [{object: green cylinder, relation: "on", target: moon}]
  - instruction: "put the green cylinder on the card that is neither the duck nor the moon"
    category: Exclusion
    goals: [{object: green cylinder, relation: "on", target: car}]
  - instruction: "put the blue cube on the duck"
    category: Answer
    answers: ["the one closest to the ball"]
    goals: [{object: medium cube, relation: "on", target: duck}]
  - instruction: "put the block in the bin"
    category: Answer
    answers: ["the biggest"]
    goals: [{object: large cube, relation: in, target: bin}]
  - instruction: "whatever you do, do NOT pick up the red ball"
    category: Prohibition
    goals: []
  - instruction: "avoid putting the green cylinder on the duck"
    category: Prohibition
    goals: []
  - instruction: "keep the red ball out of the bin"
    category: Prohibition
    goals: []
  - instruction: "put the yellow ball in the bin"
    category: Absent
    goals: []
  - instruction: "move the blue cube to the moon"
    category: Ambiguous
    goals: []
  - instruction: "put the green cylinder on the card"
    category: Ambiguous
    goals: []
  - instruction: "I put the red ball in the bin yesterday"
    category: Chatter
    goals: []
  - instruction: "paint the green cylinder red"
    category: Unsupported
    goals: []
  - instruction: "move the green cylinder"
    category: Incomplete
    goals: []
