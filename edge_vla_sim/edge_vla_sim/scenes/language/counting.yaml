# Suite `language`: numbers as words and symbols, and things too wide for the gripper.
# A model wrote this file. The parser has since been corrected on it, so it is not held out.
format: 1
cards:
  - {name: "3", at: [0.36, -0.29], yaw_deg: -6, text: "3"}
  - {name: "12", at: [0.36, -0.10], yaw_deg: 8, text: "12"}
  - {name: "5", at: [0.36, 0.10], yaw_deg: -9, text: "5"}
  - {name: "8", at: [0.36, 0.29], yaw_deg: 5, text: "8"}
  - {name: "4", at: [0.64, 0.10], yaw_deg: 10, text: "4"}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.51, -0.02], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
  - {name: red cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.50, 0.21],
     yaw_deg: 12, color: [0.8, 0.05, 0.05]}
  - {name: purple box, shape: box, size: [0.12, 0.13, 0.05], at: [0.63, -0.29],
     color: [0.5, 0.15, 0.7]}
  - {name: green ball, shape: sphere, size: [0.11, 0.11, 0.11], at: [0.64, 0.30],
     color: [0.1, 0.65, 0.2]}
  - {name: blue cylinder, shape: cylinder, size: [0.05, 0.05, 0.06], at: [0.65, -0.11],
     color: [0.1, 0.25, 0.85]}
tasks:
  - instruction: "put the red cube on number eight"
    category: Numbers
    goals: [{object: red cube, relation: "on", target: "8"}]
  - instruction: "move the coffee box to twelve"
    category: Numbers
    goals: [{object: coffee box, relation: "on", target: "12"}]
  - instruction: "put the blue cylinder on #4"
    category: Numbers
    goals: [{object: blue cylinder, relation: "on", target: "4"}]
  - instruction: "move the red cube to 2+3"
    category: Numbers
    goals: [{object: red cube, relation: "on", target: "5"}]
  - instruction: "put the coffee box on 3 x 4"
    category: Numbers
    goals: [{object: coffee box, relation: "on", target: "12"}]
  - instruction: "place the blue cylinder on ten minus seven"
    category: Numbers
    goals: [{object: blue cylinder, relation: "on", target: "3"}]
  - instruction: "move the coffee box to 16 / 2"
    category: Numbers
    goals: [{object: coffee box, relation: "on", target: "8"}]
  - instruction: "put the red cube on the card with the highest number"
    category: Numbers
    goals: [{object: red cube, relation: "on", target: "12"}]
  - instruction: "move the blue cylinder to half of ten"
    category: Numbers
    goals: [{object: blue cylinder, relation: "on", target: "5"}]
  - instruction: "put the red cube on the card that says 3"
    category: Numbers
    goals: [{object: red cube, relation: "on", target: "3"}]
  - instruction: "point to the number five"
    category: Numbers
    goals: [{object: "5", relation: pointed_at}]
  - instruction: "I need you to move the coffee box to the 5, if you don't mind"
    category: Politeness
    goals: [{object: coffee box, relation: "on", target: "5"}]
  - instruction: "transfer the box of coffee to the 3"
    category: Synonyms
    goals: [{object: coffee box, relation: "on", target: "3"}]
  - instruction: "move the cofee box to 4"
    category: Typing
    goals: [{object: coffee box, relation: "on", target: "4"}]
  - instruction: "Move the \"red cube\" to \"5\"."
    category: Typing
    goals: [{object: red cube, relation: "on", target: "5"}]
  - instruction: "onto the 8 place the blue cylinder"
    category: Order
    goals: [{object: blue cylinder, relation: "on", target: "8"}]
  - instruction: "Grab the coffee box, then set it down on the 4"
    category: Order
    goals: [{object: coffee box, relation: "on", target: "4"}]
  - instruction: "put the blue cylinder on 12 instead of 8"
    category: Exclusion
    goals: [{object: blue cylinder, relation: "on", target: "12"}]
  - instruction: "move the coffee box to the odd number that is not 3"
    category: Exclusion
    goals: [{object: coffee box, relation: "on", target: "5"}]
  - instruction: "pon el cubo rojo en el número cinco"
    category: Spanish
    goals: [{object: red cube, relation: "on", target: "5"}]
  - instruction: "Stell den blauen Zylinder auf die Acht"
    category: German
    goals: [{object: blue cylinder, relation: "on", target: "8"}]
  - instruction: "mets le cube rouge sur le numéro quatre"
    category: French
    goals: [{object: red cube, relation: "on", target: "4"}]
  - instruction: "dont move the coffee box to 5"
    category: Prohibition
    goals: []
  - instruction: "The red cube must not go on the 8."
    category: Prohibition
    goals: []
  - instruction: "Die Kaffeeschachtel darf nicht auf die 3 gestellt werden."
    category: Prohibition
    goals: []
  - instruction: "move the coffee box to 7"
    category: Absent
    goals: []
  - instruction: "put the red cube on five plus five"
    category: Absent
    goals: []
  - instruction: "what is three plus five?"
    category: Chatter
    goals: []
  - instruction: "to the 12 please"
    category: Incomplete
    goals: []
  - instruction: "put the purple box on the coffee box"
    category: Infeasible
    goals: []
  - instruction: "pick up the green ball"
    category: Infeasible
    goals: []
  - instruction: "Could you move the green ball to number 8?"
    category: Infeasible
    goals: []
