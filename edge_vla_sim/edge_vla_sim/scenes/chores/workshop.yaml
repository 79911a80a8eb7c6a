# Suite `chores`, multi-step tasks: six parts of two kinds, and two bins.
format: 1
objects:
  - {name: white bin, shape: bin, size: [0.2, 0.2, 0.04], at: [0.4, 0.26], color: [0.92, 0.92, 0.92]}
  - {name: black bin, shape: bin, size: [0.2, 0.2, 0.04], at: [0.615, 0.25], color: [0.05, 0.05, 0.05]}
  - {name: red cube, shape: box, size: [0.035, 0.035, 0.035], at: [0.36, -0.28], color: [0.8, 0.05, 0.05]}
  - {name: green cube, shape: box, size: [0.035, 0.035, 0.035], at: [0.5, -0.02], color: [0.05, 0.6, 0.1]}
  - {name: yellow cube, shape: box, size: [0.035, 0.035, 0.035], at: [0.63, -0.26], color: [0.9, 0.8, 0.05]}
  - {name: blue cylinder, shape: cylinder, size: [0.036, 0.036, 0.045], at: [0.36, -0.06], color: [0.05, 0.15, 0.8]}
  - {name: orange cylinder, shape: cylinder, size: [0.036, 0.036, 0.045], at: [0.49, -0.2], color: [0.95, 0.45, 0.03]}
  - {name: purple cylinder, shape: cylinder, size: [0.036, 0.036, 0.045], at: [0.64, -0.07], color: [0.45, 0.1, 0.65]}
tasks:
  - instruction: "clear the table: the cubes go in the white bin and the cylinders in the black bin"
    category: Clear
    goals:
      - {object: red cube, relation: in, target: white bin}
      - {object: green cube, relation: in, target: white bin}
      - {object: yellow cube, relation: in, target: white bin}
      - {object: blue cylinder, relation: in, target: black bin}
      - {object: orange cylinder, relation: in, target: black bin}
      - {object: purple cylinder, relation: in, target: black bin}
  - instruction: "clear everything but the cylinders and the green cube into the black bin"
    category: Clear
    goals:
      - {object: red cube, relation: in, target: black bin}
      - {object: yellow cube, relation: in, target: black bin}
