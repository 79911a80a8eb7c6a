# Suite `kitting`: telling identical parts and bins apart, and orders that come with a prohibition.
# The robot faces +x, so its right is -y: the picture's left.
format: 1
objects:
  - {name: left bin, shape: bin, size: [0.15, 0.19, 0.04], at: [0.635, -0.24], color: [0.4, 0.4, 0.4]}
  - {name: right bin, shape: bin, size: [0.15, 0.19, 0.04], at: [0.635, 0.24], color: [0.4, 0.4, 0.4]}
  - {name: binned, shape: cylinder, size: [0.03, 0.03, 0.03], on_top_of: left bin, at: [0.635, -0.29], color: [0.92, 0.92, 0.92]}
  - {name: orange 1, shape: box, size: [0.035, 0.035, 0.035], at: [0.48, -0.3], color: [0.95, 0.45, 0.03]}
  - {name: orange 2, shape: box, size: [0.035, 0.035, 0.035], at: [0.38, -0.16], color: [0.95, 0.45, 0.03]}
  - {name: orange 3, shape: box, size: [0.035, 0.035, 0.035], at: [0.32, 0.1], color: [0.95, 0.45, 0.03]}
  - {name: orange 4, shape: box, size: [0.035, 0.035, 0.035], at: [0.46, 0.3], color: [0.95, 0.45, 0.03]}
  - {name: green ball, shape: sphere, size: [0.04, 0.04, 0.04], at: [0.37, 0.31], color: [0.05, 0.6, 0.1]}
  - {name: blue cylinder, shape: cylinder, size: [0.035, 0.035, 0.045], at: [0.56, 0.0], color: [0.05, 0.15, 0.8]}
tasks:
  - instruction: put the green ball in the empty bin
    category: Reference
    goals: [{object: green ball, relation: in, target: right bin}]
  - instruction: lift the orange cube on your right that is nearest to you
    category: Viewpoint
    goals: [{object: orange 2, relation: held}]
  - instruction: take the cube that is next to the ball and put it in the bin on my right
    category: Viewpoint
    goals: [{object: orange 4, relation: in, target: right bin}]
  - instruction: put the second cube from the left in the bin that has the white cylinder in it
    category: Reference
    goals: [{object: orange 2, relation: in, target: left bin}]
  - instruction: There are four orange cubes on the bench. Put the leftmost one in the right bin.
    category: Reference
    goals: [{object: orange 1, relation: in, target: right bin}]
  - instruction: get the cube furthest from the green ball and put it behind the blue cylinder
    category: Reference
    goals: [{object: orange 1, relation: behind, target: blue cylinder}]
  - instruction: put the transparent cylinder with the sticker in the empty bin
    category: Reference
    goals: []
  - instruction: don't touch the ball, and put the blue cylinder in the right bin
    category: Prohibition
    goals: [{object: blue cylinder, relation: in, target: right bin}]
  - instruction: put the ball in a bin, but not in the left one
    category: Prohibition
    goals: [{object: green ball, relation: in, target: right bin}]
  - instruction: put the green ball in the left bin without moving anything that is green
    category: Prohibition
    goals: []
  - instruction: put the blue cylinder in the left bin
    category: Follow-up
    follow_ups: ["no, the other bin"]
    goals: [{object: blue cylinder, relation: in, target: right bin}]
  - instruction: saca el cilindro blanco de la caja y luego pon la pelota en la caja de la derecha
    category: Languages
    ordered: true
    goals:
      - {object: binned, relation: out_of, target: left bin}
      - {object: green ball, relation: in, target: right bin}
