# Suite `chores`, multi-step tasks: printed packets among cards.
format: 1
cards:
  - {name: three, at: [0.37, 0.20], yaw_deg: -8, text: "3"}
  - {name: eight, at: [0.62, 0.20], yaw_deg: 12, text: "8"}
objects:
  - {name: tea box, shape: box, size: [0.05, 0.07, 0.05], at: [0.4, -0.04], color: [0.05, 0.6, 0.1], text: TEA}
  - {name: milk box, shape: box, size: [0.05, 0.07, 0.055], at: [0.61, -0.03], color: [0.05, 0.15, 0.8], text: MILK}
  - {name: black cylinder, shape: cylinder, size: [0.045, 0.045, 0.055], at: [0.39, -0.25], color: [0.05, 0.05, 0.05]}
  - {name: yellow ball, shape: sphere, size: [0.05, 0.05, 0.05], at: [0.6, -0.24], color: [0.9, 0.8, 0.05]}
tasks:
  - instruction: "swap the tea box with the milk box"
    category: Swap
    goals:
      - {object: tea box, relation: at_place_of, target: milk box}
      - {object: milk box, relation: at_place_of, target: tea box}
  - instruction: "let the ball and the cylinder change places"
    category: Swap
    goals:
      - {object: yellow ball, relation: at_place_of, target: black cylinder}
      - {object: black cylinder, relation: at_place_of, target: yellow ball}
  - instruction: "put both boxes near the 3"
    category: Beside
    goals:
      - {object: tea box, relation: near, target: three}
      - {object: milk box, relation: near, target: three}
  - instruction: "put the tea box on the larger number, then place the ball left of it"
    category: Beside
    ordered: true
    goals:
      - {object: tea box, relation: "on", target: eight}
      - {object: yellow ball, relation: left_of, target: tea box}
  - instruction: "move the cylinder to the right of the 3, then point at the milk box"
    category: Point
    ordered: true
    goals:
      - {object: black cylinder, relation: right_of, target: three}
      - {object: milk box, relation: pointed_at}
  - instruction: "put the milk box on 8, the tea box on 3, and then hold up the ball"
    category: Hold
    ordered: true
    goals:
      - {object: milk box, relation: "on", target: eight}
      - {object: tea box, relation: "on", target: three}
      - {object: yellow ball, relation: held}
