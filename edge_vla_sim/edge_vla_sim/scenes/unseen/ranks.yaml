# Unseen suite. Superlatives and comparisons.
format: 1
cards:
  - {name: "41", at: [0.61, 0.09], yaw_deg: -1, text: "41", font: mono-bold}
  - {name: "79", at: [0.62, -0.28], yaw_deg: 1, text: "79", font: serif-bold}
  - {name: "23", at: [0.38, 0.1], yaw_deg: 13, text: "23", font: serif}
  - {name: "52", at: [0.38, -0.28], yaw_deg: 13, text: "52", font: mono-bold}
  - {name: "67", at: [0.62, -0.1], yaw_deg: -18, text: "67", font: serif-bold}
objects:
  - {name: tuna, at: [0.38, 0.28], yaw_deg: -12, shape: cylinder, size: [0.065, 0.065, 0.04],
     color: [0.75, 0.85, 0.9], text: "TUNA", font: serif-bold}
tasks:
  - instruction: move the tuna to the highest number
    category: Reasoning
    goals: [{object: tuna, relation: "on", target: "79"}]
  - instruction: put the tuna can on the card with the lowest value
    category: Reasoning
    goals: [{object: tuna, relation: "on", target: "23"}]
  - instruction: place the tuna on the second biggest number
    category: Reasoning
    goals: [{object: tuna, relation: "on", target: "67"}]
  - instruction: take the tuna to the only even number
    category: Reasoning
    goals: [{object: tuna, relation: "on", target: "52"}]
  - instruction: put the tuna next to forty-one
    category: Symbol
    goals: [{object: tuna, relation: near, target: "41"}]
