# Unseen suite. Brands, by name and by what they offer.
format: 1
cards:
  - {name: netflix, at: [0.61, -0.28], yaw_deg: -4, logo: netflix}
  - {name: airbnb, at: [0.39, 0.27], yaw_deg: -13, logo: airbnb}
  - {name: whatsapp, at: [0.61, -0.11], yaw_deg: -4, logo: whatsapp}
  - {name: mcdonalds, at: [0.6, 0.27], yaw_deg: 15, logo: mcdonalds}
  - {name: nike, at: [0.37, -0.11], yaw_deg: -1, logo: nike}
objects:
  - {name: raisins, at: [0.37, 0.1], yaw_deg: 14, shape: box, size: [0.05, 0.08, 0.045],
     color: [0.95, 0.8, 0.3], text: "RAISINS", font: mono-bold}
tasks:
  - instruction: move the raisins to Airbnb
    category: Reasoning
    goals: [{object: raisins, relation: "on", target: airbnb}]
  - instruction: put the raisins on the Nike logo
    category: Reasoning
    goals: [{object: raisins, relation: "on", target: nike}]
  - instruction: place the raisins on the fast food chain
    category: Reasoning
    goals: [{object: raisins, relation: "on", target: mcdonalds}]
  - instruction: bring the raisins to the messaging app
    category: Reasoning
    goals: [{object: raisins, relation: "on", target: whatsapp}]
  - instruction: put the raisins close to Netflix
    category: Reasoning
    goals: [{object: raisins, relation: near, target: netflix}]
  - instruction: move the raisins to PayPal
    category: Absent
    goals: []
