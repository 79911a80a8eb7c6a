format: 1
cards:
  - {name: paypal, at: [0.39, -0.23], yaw_deg: 9, logo: paypal}
  - {name: reddit, at: [0.40, 0.02], yaw_deg: -11, logo: reddit}
  - {name: pinterest, at: [0.39, 0.26], yaw_deg: 6, logo: pinterest}
  - {name: dropbox, at: [0.61, -0.22], yaw_deg: -14, logo: dropbox}
objects:
  - {name: rice, shape: box, size: [0.05, 0.08, 0.05], at: [0.60, 0.02], mass: 0.2,
     text: RICE, color: [0.9, 0.8, 0.45]}
  - {name: pink cube, shape: box, size: [0.045, 0.045, 0.045], at: [0.60, 0.22],
     color: [0.95, 0.5, 0.7]}
tasks:
  - instruction: put the rice on the Reddit logo
    goals: [{object: rice, relation: "on", target: reddit}]
