# Suite `kitting`: places, directions, turns and rows. The picture's left is -y, and its front +x.
format: 1
objects:
  - {name: bar, shape: box, size: [0.025, 0.09, 0.025], at: [0.38, 0.02], color: [0.05, 0.15, 0.8]}
  - {name: ball, shape: sphere, size: [0.04, 0.04, 0.04], at: [0.36, 0.22], color: [0.9, 0.8, 0.05]}
  - {name: red box, shape: box, size: [0.05, 0.06, 0.035], at: [0.54, -0.13], color: [0.8, 0.05, 0.05]}
  - {name: white cylinder, shape: cylinder, size: [0.04, 0.04, 0.045], at: [0.54, 0.11], color: [0.92, 0.92, 0.92]}
  - {name: green 1, shape: box, size: [0.03, 0.03, 0.03], at: [0.34, -0.3], color: [0.05, 0.6, 0.1]}
  - {name: green 2, shape: box, size: [0.03, 0.03, 0.03], at: [0.46, -0.26], color: [0.05, 0.6, 0.1], yaw_deg: 30}
  - {name: green 3, shape: box, size: [0.03, 0.03, 0.03], at: [0.66, 0.02], color: [0.05, 0.6, 0.1]}
tasks:
  - instruction: set the ball down in front of the red box
    category: Place
    goals: [{object: ball, relation: in_front_of, target: red box}]
  - instruction: put the yellow ball on the bench behind the white cylinder
    category: Place
    goals: [{object: ball, relation: behind, target: white cylinder}]
  - instruction: put the ball between the red box and the white cylinder
    category: Place
    goals: [{object: ball, relation: between, target: red box, second_target: white cylinder}]
  - instruction: move the red box to the front right corner of the table
    category: Place
    goals: [{object: red box, relation: within, area: [0.61, 0.19, 0.8, 0.5]}]
  - instruction: put the ball in the middle of the workbench
    category: Place
    goals: [{object: ball, relation: within, area: [0.44, -0.06, 0.56, 0.06]}]
  - instruction: shift the white cylinder 8 cm to the right
    category: Place
    goals: [{object: white cylinder, relation: moved_by, area: [-0.01, 0.07, 0.01, 0.09]}]
  - instruction: move the red box a bit to the left
    category: Place
    goals: [{object: red box, relation: moved_by, area: [-0.02, -0.08, 0.02, -0.015]}]
  - instruction: turn the blue bar 45 degrees clockwise
    category: Place
    goals: [{object: bar, relation: turned_by, turn_deg: -45}]
  - instruction: rotate the red box by 90 degrees
    category: Place
    goals: [{object: red box, relation: turned_by, turn_deg: [90, -90]}]
  - instruction: arrange the green cubes in a line
    category: Place
    goals: [{object: [green 1, green 2, green 3], relation: in_row}]
  # The robot faces +x, so its left is +y: the picture's right.
  - instruction: move the white cylinder 5 cm to your left
    category: Viewpoint
    goals: [{object: white cylinder, relation: moved_by, area: [-0.01, 0.04, 0.01, 0.06]}]
  - instruction: Mets la balle derrière la boîte rouge, puis le cylindre blanc devant la boîte rouge
    category: Languages
    ordered: true
    goals:
      - {object: ball, relation: behind, target: red box}
      - {object: white cylinder, relation: in_front_of, target: red box}
