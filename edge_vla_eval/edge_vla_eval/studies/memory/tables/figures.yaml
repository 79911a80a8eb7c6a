format: 1
cards:
  - {name: "17", at: [0.39, -0.23], yaw_deg: 9, text: "17"}
  - {name: "35", at: [0.40, 0.02], yaw_deg: -11, text: "35"}
  - {name: "58", at: [0.39, 0.26], yaw_deg: 6, text: "58"}
  - {name: "94", at: [0.61, -0.22], yaw_deg: -14, text: "94"}
objects:
  - {name: beans, shape: cylinder, size: [0.06, 0.06, 0.05], at: [0.60, 0.02], mass: 0.2,
     text: BEANS, color: [0.2, 0.6, 0.55]}
tasks:
  - instruction: put the beans on the number 35
    goals: [{object: beans, relation: "on", target: "35"}]
