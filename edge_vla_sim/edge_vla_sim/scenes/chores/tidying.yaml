# Suite `chores`, multi-step tasks: loose things and one bin.
format: 1
cards:
  - {name: rocket, at: [0.38, 0.24], yaw_deg: 8, emoji: rocket}
objects:
  - {name: bin, shape: bin, size: [0.22, 0.22, 0.05], at: [0.59, 0.23], color: [0.3, 0.3, 0.3]}
  - {name: red cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.4, -0.25], color: [0.8, 0.05, 0.05]}
  - {name: blue cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.6, -0.08], color: [0.05, 0.15, 0.8], yaw_deg: 25}
  - {name: green ball, shape: sphere, size: [0.045, 0.045, 0.045], at: [0.42, -0.04], color: [0.05, 0.6, 0.1]}
  - {name: yellow cylinder, shape: cylinder, size: [0.045, 0.045, 0.055], at: [0.58, -0.26], color: [0.9, 0.8, 0.05]}
tasks:
  - instruction: "clean up the table"
    category: Clear
    goals:
      - {object: red cube, relation: in, target: bin}
      - {object: blue cube, relation: in, target: bin}
      - {object: green ball, relation: in, target: bin}
      - {object: yellow cylinder, relation: in, target: bin}
  - instruction: "put all the cubes in the bin"
    category: All
    goals:
      - {object: red cube, relation: in, target: bin}
      - {object: blue cube, relation: in, target: bin}
  - instruction: "put everything except the yellow cylinder into the bin"
    category: All
    goals:
      - {object: red cube, relation: in, target: bin}
      - {object: blue cube, relation: in, target: bin}
      - {object: green ball, relation: in, target: bin}
  - instruction: "everything that is not a cube goes in the bin"
    category: All
    goals:
      - {object: green ball, relation: in, target: bin}
      - {object: yellow cylinder, relation: in, target: bin}
  - instruction: "put the cylinder on the rocket, then move it into the bin"
    category: Sequence
    ordered: true
    goals:
      - {object: yellow cylinder, relation: "on", target: rocket}
      - {object: yellow cylinder, relation: in, target: bin}
  - instruction: "drop the ball in the bin, then pick up the blue cube and hold it"
    category: Hold
    ordered: true
    goals:
      - {object: green ball, relation: in, target: bin}
      - {object: blue cube, relation: held}
