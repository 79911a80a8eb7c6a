# RT2-Sim24: people by their looks. The faces are drawn.
format: 1
cards:
  - {name: person with glasses, at: [0.39, -0.23], yaw_deg: 9,
     portrait: {glasses: true, skin_color: [0.8, 0.58, 0.42], shirt_color: [0.2, 0.55, 0.35]}}
  - {name: man with white hair, at: [0.40, 0.21], yaw_deg: -11,
     portrait: {hair_color: [0.95, 0.95, 0.95], beard: true, shirt_color: [0.15, 0.22, 0.4]}}
  - {name: brunette lady, at: [0.61, -0.18], yaw_deg: -17,
     portrait: {hair: long, hair_color: [0.36, 0.2, 0.1], lipstick: true}}
  - {name: blonde lady, at: [0.62, 0.24], yaw_deg: 14,
     portrait: {hair: long, hair_color: [0.96, 0.8, 0.33], lipstick: true}}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.52, 0.02], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
tasks:
  - instruction: move coffee box to person with glasses
    category: Person
    goals: [{object: coffee box, relation: "on", target: person with glasses}]
  - instruction: move coffee box to the man with white hair
    category: Person
    goals: [{object: coffee box, relation: "on", target: man with white hair}]
  - instruction: move coffee box to the brunette lady
    category: Person
    goals: [{object: coffee box, relation: "on", target: brunette lady}]
