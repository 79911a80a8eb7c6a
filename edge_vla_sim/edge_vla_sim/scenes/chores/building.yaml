# Suite `chores`, multi-step tasks: blocks of three sizes, a cylinder and a ball.
format: 1
cards:
  - {name: star, at: [0.50, 0.26], yaw_deg: -10, emoji: white medium star}
objects:
  - {name: green block, shape: box, size: [0.06, 0.06, 0.04], at: [0.44, 0.06], color: [0.05, 0.6, 0.1]}
  - {name: orange block, shape: box, size: [0.048, 0.048, 0.038], at: [0.61, 0.03], color: [0.95, 0.45, 0.03], yaw_deg: 15}
  - {name: purple block, shape: box, size: [0.035, 0.035, 0.035], at: [0.38, -0.14], color: [0.45, 0.1, 0.65]}
  - {name: white cylinder, shape: cylinder, size: [0.04, 0.04, 0.04], at: [0.57, -0.17], color: [0.92, 0.92, 0.92]}
  - {name: red ball, shape: sphere, size: [0.045, 0.045, 0.045], at: [0.46, -0.3], color: [0.8, 0.05, 0.05]}
tasks:
  - instruction: "stack the three blocks"
    category: Stack
    may_move: [green block]
    goals:
      - {object: orange block, relation: stacked_with, target: green block}
      - {object: purple block, relation: stacked_with, target: green block}
  - instruction: "stack the blocks from largest to smallest"
    category: Stack
    goals:
      - {object: orange block, relation: "on", target: green block}
      - {object: purple block, relation: "on", target: orange block}
  - instruction: "put the orange block on the green block, then put the cylinder on top of it"
    category: Stack
    ordered: true
    goals:
      - {object: orange block, relation: "on", target: green block}
      - {object: white cylinder, relation: "on", target: orange block}
  - instruction: "build a tower of the blocks on the star, biggest at the bottom"
    category: Stack
    goals:
      - {object: green block, relation: "on", target: star}
      - {object: orange block, relation: "on", target: green block}
      - {object: purple block, relation: "on", target: orange block}
  - instruction: "swap the red ball and the purple block"
    category: Swap
    goals:
      - {object: red ball, relation: at_place_of, target: purple block}
      - {object: purple block, relation: at_place_of, target: red ball}
  - instruction: "put the ball to the left of the star and the cylinder to the right of it"
    category: Beside
    goals:
      - {object: red ball, relation: left_of, target: star}
      - {object: white cylinder, relation: right_of, target: star}
