format: 1
cards:
  - {name: "G", at: [0.39, -0.23], yaw_deg: 9, text: "G"}
  - {name: "R", at: [0.40, 0.02], yaw_deg: -11, text: "R"}
  - {name: "N", at: [0.39, 0.26], yaw_deg: 6, text: "N"}
  - {name: "F", at: [0.61, -0.22], yaw_deg: -14, text: "F"}
objects:
  - {name: pasta, shape: box, size: [0.05, 0.09, 0.04], at: [0.60, 0.02], mass: 0.15,
     text: PASTA, color: [0.85, 0.3, 0.25]}
tasks:
  - instruction: put the pasta on the letter R
    goals: [{object: pasta, relation: "on", target: "R"}]
