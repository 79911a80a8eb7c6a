# Suite `chores`, multi-step tasks: two colours, two kinds and two bins.
format: 1
objects:
  - {name: red bin, shape: bin, size: [0.19, 0.19, 0.045], at: [0.4, 0.26], color: [0.8, 0.05, 0.05]}
  - {name: blue bin, shape: bin, size: [0.19, 0.19, 0.045], at: [0.615, 0.24], color: [0.05, 0.15, 0.8]}
  - {name: red cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.38, -0.26], color: [0.8, 0.05, 0.05]}
  - {name: blue cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.4, -0.05], color: [0.05, 0.15, 0.8], yaw_deg: -20}
  - {name: red ball, shape: sphere, size: [0.045, 0.045, 0.045], at: [0.6, -0.05], color: [0.8, 0.05, 0.05]}
  - {name: blue ball, shape: sphere, size: [0.045, 0.045, 0.045], at: [0.59, -0.25], color: [0.05, 0.15, 0.8]}
tasks:
  - instruction: "sort the objects by colour"
    category: Sort
    goals:
      - {object: red cube, relation: in, target: red bin}
      - {object: red ball, relation: in, target: red bin}
      - {object: blue cube, relation: in, target: blue bin}
      - {object: blue ball, relation: in, target: blue bin}
  - instruction: "put each cube in the bin of the same colour"
    category: Match
    goals:
      - {object: red cube, relation: in, target: red bin}
      - {object: blue cube, relation: in, target: blue bin}
  - instruction: "put the balls into the bins that match their colour"
    category: Match
    goals:
      - {object: red ball, relation: in, target: red bin}
      - {object: blue ball, relation: in, target: blue bin}
  - instruction: "sort by shape: cubes in the red bin, balls in the blue bin"
    category: Sort
    goals:
      - {object: red cube, relation: in, target: red bin}
      - {object: blue cube, relation: in, target: red bin}
      - {object: red ball, relation: in, target: blue bin}
      - {object: blue ball, relation: in, target: blue bin}
  - instruction: "move all the red things to the blue bin"
    category: All
    goals:
      - {object: red cube, relation: in, target: blue bin}
      - {object: red ball, relation: in, target: blue bin}
  - instruction: "put the blue ball in the bin of the same colour, then point at the red cube"
    category: Point
    ordered: true
    goals:
      - {object: blue ball, relation: in, target: blue bin}
      - {object: red cube, relation: pointed_at}
