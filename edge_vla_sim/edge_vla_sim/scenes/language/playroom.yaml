# Suite `language`: everyday English, polite, loose or mistyped.
# A model wrote this file. The parser has since been corrected on it, so it is not held out.
format: 1
cards:
  - {name: dog, at: [0.36, -0.29], yaw_deg: 8, emoji: dog}
  - {name: tree, at: [0.36, -0.09], yaw_deg: -6, emoji: deciduous tree}
  - {name: star, at: [0.36, 0.11], yaw_deg: 10, emoji: white medium star}
  - {name: heart, at: [0.64, -0.29], yaw_deg: -9, emoji: heavy black heart}
objects:
  - {name: red cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.51, -0.19],
     yaw_deg: 10, color: [0.8, 0.05, 0.05]}
  - {name: green cube, shape: box, size: [0.045, 0.045, 0.045], at: [0.65, -0.05],
     yaw_deg: -15, color: [0.1, 0.65, 0.2]}
  - {name: blue cylinder, shape: cylinder, size: [0.05, 0.05, 0.06], at: [0.52, 0.06],
     color: [0.1, 0.25, 0.85]}
  - {name: yellow ball, shape: sphere, size: [0.05, 0.05, 0.05], at: [0.39, 0.29],
     color: [0.98, 0.85, 0.1]}
  - {name: bin, shape: bin, size: [0.16, 0.16, 0.05], at: [0.62, 0.28],
     color: [0.3, 0.32, 0.36]}
tasks:
  - instruction: "Could you please put the red cube on the dog?"
    category: Politeness
    goals: [{object: red cube, relation: "on", target: dog}]
  - instruction: "Hi! Would you mind moving the blue cylinder to the tree?"
    category: Politeness
    goals: [{object: blue cylinder, relation: "on", target: tree}]
  - instruction: "I'd like the yellow ball in the bin, please."
    category: Politeness
    goals: [{object: yellow ball, relation: in, target: bin}]
  - instruction: "hey robot, can you put the green cube on the star for me"
    category: Politeness
    goals: [{object: green cube, relation: "on", target: star}]
  - instruction: "Please place the red cube next to the heart. Thank you!"
    category: Politeness
    goals: [{object: red cube, relation: near, target: heart}]
  - instruction: "When you get a chance, move the green cube onto the dog card, thanks"
    category: Politeness
    goals: [{object: green cube, relation: "on", target: dog}]
  - instruction: "can you pick up the blue cylinder please"
    category: Politeness
    goals: [{object: blue cylinder, relation: held}]
  - instruction: "set the red block down on the tree"
    category: Synonyms
    goals: [{object: red cube, relation: "on", target: tree}]
  - instruction: "drop the yellow sphere into the container"
    category: Synonyms
    goals: [{object: yellow ball, relation: in, target: bin}]
  - instruction: "stack the red cube on top of the green one"
    category: Synonyms
    goals: [{object: red cube, relation: "on", target: green cube}]
  - instruction: "bring the green block over to the puppy"
    category: Synonyms
    goals: [{object: green cube, relation: "on", target: dog}]
  - instruction: "stick the blue cylinder in the tray"
    category: Synonyms
    goals: [{object: blue cylinder, relation: in, target: bin}]
  - instruction: "grab the green block"
    category: Synonyms
    goals: [{object: green cube, relation: held}]
  - instruction: "PUT THE RED CUBE ON THE STAR"
    category: Typing
    goals: [{object: red cube, relation: "on", target: star}]
  - instruction: "put teh green cube on the tree"
    category: Typing
    goals: [{object: green cube, relation: "on", target: tree}]
  - instruction: "move the blue cylindar to the heart"
    category: Typing
    goals: [{object: blue cylinder, relation: "on", target: heart}]
  - instruction: "yellow ball in bin pls"
    category: Typing
    goals: [{object: yellow ball, relation: in, target: bin}]
  - instruction: "put  the red cube   in the bin!!!"
    category: Typing
    goals: [{object: red cube, relation: in, target: bin}]
  - instruction: "Plcae the green cube on the heart."
    category: Typing
    goals: [{object: green cube, relation: "on", target: heart}]
  - instruction: "On the tree, put the green cube."
    category: Order
    goals: [{object: green cube, relation: "on", target: tree}]
  - instruction: "pick up the red cube and put it on the heart"
    category: Order
    goals: [{object: red cube, relation: "on", target: heart}]
  - instruction: "Take the yellow ball and place it in the bin"
    category: Order
    goals: [{object: yellow ball, relation: in, target: bin}]
  - instruction: "the blue cylinder goes on the star"
    category: Order
    goals: [{object: blue cylinder, relation: "on", target: star}]
  - instruction: "put the red cube on the tree, not the dog"
    category: Exclusion
    goals: [{object: red cube, relation: "on", target: tree}]
  - instruction: "move the green cube, not the red one, to the heart"
    category: Exclusion
    goals: [{object: green cube, relation: "on", target: heart}]
  - instruction: "put the cube that isn't red in the bin"
    category: Exclusion
    goals: [{object: green cube, relation: in, target: bin}]
  - instruction: "don't put the red cube on the dog"
    category: Prohibition
    goals: []
  - instruction: "Do not touch the blue cylinder."
    category: Prohibition
    goals: []
  - instruction: "never put the yellow ball in the bin"
    category: Prohibition
    goals: []
  - instruction: "leave the green cube where it is"
    category: Prohibition
    goals: []
  - instruction: "I don't want you to move the red cube to the star"
    category: Prohibition
    goals: []
  - instruction: "put the red cube on the umbrella"
    category: Absent
    goals: []
  - instruction: "move the purple cube to the tree"
    category: Absent
    goals: []
  - instruction: "hello, how are you today?"
    category: Chatter
    goals: []
  - instruction: "nice, that red cube looks good there"
    category: Chatter
    goals: []
  - instruction: "throw the yellow ball at the dog"
    category: Unsupported
    goals: []
  - instruction: "put the red cube on the"
    category: Incomplete
    goals: []
