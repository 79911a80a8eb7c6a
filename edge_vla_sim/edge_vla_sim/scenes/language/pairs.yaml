# Suite `language`: things that come in twos, so the robot must ask which.
# A model wrote this file. The parser has since been corrected on it, so it is not held out.
format: 1
cards:
  - {name: left star, at: [0.36, -0.28], yaw_deg: 8, emoji: white medium star}
  - {name: apple, at: [0.36, 0.00], yaw_deg: -6, emoji: red apple}
  - {name: right star, at: [0.36, 0.28], yaw_deg: -9, emoji: white medium star}
objects:
  - {name: left cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.52, -0.18],
     yaw_deg: 10, color: [0.8, 0.05, 0.05]}
  - {name: right cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.49, 0.14],
     yaw_deg: -12, color: [0.8, 0.05, 0.05]}
  - {name: blue cylinder, shape: cylinder, size: [0.05, 0.05, 0.06], at: [0.65, -0.33],
     color: [0.1, 0.25, 0.85]}
  - {name: green cylinder, shape: cylinder, size: [0.05, 0.05, 0.06], at: [0.65, -0.19],
     color: [0.1, 0.65, 0.2]}
  - {name: small ball, shape: sphere, size: [0.035, 0.035, 0.035], at: [0.65, -0.05],
     color: [0.98, 0.85, 0.1]}
  - {name: large ball, shape: sphere, size: [0.062, 0.062, 0.062], at: [0.64, 0.09],
     color: [0.98, 0.85, 0.1]}
  - {name: bin, shape: bin, size: [0.15, 0.15, 0.05], at: [0.63, 0.29],
     color: [0.3, 0.32, 0.36]}
tasks:
  - instruction: "put the red cube on the apple"
    category: Answer
    answers: ["the left one"]
    goals: [{object: left cube, relation: "on", target: apple}]
  - instruction: "move the red cube into the bin"
    category: Answer
    answers: ["right"]
    goals: [{object: right cube, relation: in, target: bin}]
  - instruction: "put the cylinder on the apple"
    category: Answer
    answers: ["the green one"]
    goals: [{object: green cylinder, relation: "on", target: apple}]
  - instruction: "put the cylinder in the bin"
    category: Answer
    answers: ["Blue, please."]
    goals: [{object: blue cylinder, relation: in, target: bin}]
  - instruction: "put the ball in the bin"
    category: Answer
    answers: ["the smaller one"]
    goals: [{object: small ball, relation: in, target: bin}]
  - instruction: "move the blue cylinder to the star"
    category: Answer
    answers: ["the one on the right"]
    goals: [{object: blue cylinder, relation: "on", target: right star}]
  - instruction: "place the red cube on the star"
    category: Answer
    answers: ["the left one", "the left one"]
    goals: [{object: left cube, relation: "on", target: left star}]
  - instruction: "Sorry to bother you, but could you put the big yellow ball in the bin?"
    category: Politeness
    goals: [{object: large ball, relation: in, target: bin}]
  - instruction: "lift the green cylinder"
    category: Synonyms
    goals: [{object: green cylinder, relation: held}]
  - instruction: "blue cylinder -> apple"
    category: Typing
    goals: [{object: blue cylinder, relation: "on", target: apple}]
  - instruction: "Into the bin goes the green cylinder"
    category: Order
    goals: [{object: green cylinder, relation: in, target: bin}]
  - instruction: "Leave the blue cylinder alone and put the green one on the apple."
    category: Exclusion
    goals: [{object: green cylinder, relation: "on", target: apple}]
  - instruction: "mete la pelota pequeña en el contenedor"
    category: Spanish
    goals: [{object: small ball, relation: in, target: bin}]
  - instruction: "Leg den linken Würfel auf den Apfel"
    category: German
    goals: [{object: left cube, relation: "on", target: apple}]
  - instruction: "pose le cylindre vert sur l'étoile de droite"
    category: French
    goals: [{object: green cylinder, relation: "on", target: right star}]
  - instruction: "put the red block in the bin"
    category: Ambiguous
    goals: []
  - instruction: "put the green cylinder on the star"
    category: Ambiguous
    goals: []
  - instruction: "pick up the yellow ball"
    category: Ambiguous
    goals: []
  - instruction: "put that one over there"
    category: Ambiguous
    goals: []
  - instruction: "pon el cilindro sobre la manzana"
    category: Ambiguous
    goals: []
  - instruction: "Under no circumstances should you put the blue cylinder in the bin."
    category: Prohibition
    goals: []
  - instruction: "put the green cylinder on the apple... actually no, don't"
    category: Prohibition
    goals: []
  - instruction: "Il ne faut pas mettre le cylindre bleu sur la pomme."
    category: Prohibition
    goals: []
  - instruction: "put the red cylinder on the apple"
    category: Absent
    goals: []
  - instruction: "thanks, that's all for now"
    category: Chatter
    goals: []
  - instruction: "cut the apple in half"
    category: Unsupported
    goals: []
  - instruction: "pick up"
    category: Incomplete
    goals: []
