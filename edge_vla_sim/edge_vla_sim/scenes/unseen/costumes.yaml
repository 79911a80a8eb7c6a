# Unseen suite. People by their looks. The faces are drawn.
format: 1
cards:
  - {name: turban, at: [0.6, 0.27], yaw_deg: -19, emoji: man with turban}
  - {name: headscarf, at: [0.37, 0.28], yaw_deg: 9, emoji: person with headscarf}
  - {name: builder, at: [0.6, 0.11], yaw_deg: -14, emoji: construction worker}
  - {name: grandmother, at: [0.39, -0.08], yaw_deg: 18, emoji: older woman}
  - {name: prince, at: [0.37, -0.29], yaw_deg: 1, emoji: prince}
objects:
  - {name: cocoa carton, at: [0.62, -0.28], yaw_deg: 20, shape: box, size: [0.055, 0.075, 0.05],
     color: [0.2, 0.3, 0.55], text: "COCOA", font: serif-bold}
tasks:
  - instruction: move the cocoa carton to the person wearing a turban
    category: Person
    goals: [{object: cocoa carton, relation: "on", target: turban}]
  - instruction: put the cocoa on the woman in the headscarf
    category: Person
    goals: [{object: cocoa carton, relation: "on", target: headscarf}]
  - instruction: take the cocoa to the one with the hard hat
    category: Person
    goals: [{object: cocoa carton, relation: "on", target: builder}]
  - instruction: place the cocoa carton on the grandmother
    category: Person
    goals: [{object: cocoa carton, relation: "on", target: grandmother}]
  - instruction: bring the cocoa to whoever wears a crown
    category: Person
    goals: [{object: cocoa carton, relation: "on", target: prince}]
