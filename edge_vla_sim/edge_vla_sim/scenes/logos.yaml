# RT2-Sim24: brands, by name and by what they make.
format: 1
cards:
  - {name: google, at: [0.39, -0.22], yaw_deg: 11, logo: google}
  - {name: android, at: [0.40, 0.02], yaw_deg: -8, logo: android}
  - {name: youtube, at: [0.61, -0.08], yaw_deg: -18, logo: youtube}
  - {name: spotify, at: [0.39, 0.26], yaw_deg: 14, logo: spotify}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.60, 0.19], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
tasks:
  - instruction: move coffee box to google
    category: Reasoning
    goals: [{object: coffee box, relation: "on", target: google}]
  - instruction: move coffee box to android
    category: Reasoning
    goals: [{object: coffee box, relation: "on", target: android}]
  - instruction: move coffee box to youtube
    category: Reasoning
    goals: [{object: coffee box, relation: "on", target: youtube}]
  - instruction: move coffee box to a search engine
    category: Reasoning
    goals: [{object: coffee box, relation: "on", target: google}]
  - instruction: move coffee box to a phone
    category: Reasoning
    goals: [{object: coffee box, relation: "on", target: android}]
