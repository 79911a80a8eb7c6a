# Suite `chores`, multi-step tasks: things that lie under others, or in a bin.
format: 1
cards:
  - {name: letter, at: [0.38, 0.02], yaw_deg: 6, text: M}
objects:
  - {name: bin, shape: bin, size: [0.19, 0.19, 0.04], at: [0.58, 0.25], color: [0.3, 0.3, 0.3]}
  - {name: blue box, shape: box, size: [0.06, 0.075, 0.04], at: [0.4, -0.22], color: [0.05, 0.15, 0.8]}
  - {name: yellow cube, shape: box, size: [0.035, 0.035, 0.035], on_top_of: blue box, color: [0.9, 0.8, 0.05]}
  - {name: green box, shape: box, size: [0.065, 0.065, 0.035], at: [0.6, -0.12], color: [0.05, 0.6, 0.1], yaw_deg: 20}
  - {name: red cylinder, shape: cylinder, size: [0.036, 0.036, 0.04], on_top_of: green box, color: [0.8, 0.05, 0.05]}
  - {name: orange ball, shape: sphere, size: [0.045, 0.045, 0.045], on_top_of: bin, color: [0.95, 0.45, 0.03]}
tasks:
  - instruction: "put the blue box on the M"
    category: Uncover
    may_move: [yellow cube]
    goals:
      - {object: blue box, relation: "on", target: letter}
  - instruction: "pick up the green box"
    category: Uncover
    may_move: [red cylinder]
    goals:
      - {object: green box, relation: held}
  - instruction: "put the ball next to the M, then put the green box in the bin"
    category: Uncover
    ordered: true
    may_move: [red cylinder]
    goals:
      - {object: orange ball, relation: near, target: letter}
      - {object: green box, relation: in, target: bin}
  - instruction: "put the yellow cube on the green box"
    category: Uncover
    answers: ["yes"]
    may_move: [red cylinder]
    goals:
      - {object: yellow cube, relation: "on", target: green box}
  - instruction: "take the ball out of the bin and put the red cylinder in the bin"
    category: Sequence
    ordered: true
    goals:
      - {object: orange ball, relation: out_of, target: bin}
      - {object: red cylinder, relation: in, target: bin}
  - instruction: "first move the yellow cube onto the M, and after that put the cylinder on the blue box"
    category: Sequence
    ordered: true
    goals:
      - {object: yellow cube, relation: "on", target: letter}
      - {object: red cylinder, relation: "on", target: blue box}
