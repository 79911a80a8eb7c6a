# RT2-Sim24: people by printed name. This measures reading, not face recognition.
format: 1
cards:
  - {name: taylor swift, at: [0.39, 0.23], yaw_deg: -7,
     emoji: bust in silhouette, text: Taylor Swift}
  - {name: tom cruise, at: [0.40, -0.02], yaw_deg: 13, emoji: bust in silhouette, text: Tom Cruise}
  - {name: snoop dogg, at: [0.61, 0.12], yaw_deg: -15, emoji: bust in silhouette, text: Snoop Dogg}
  - {name: emma watson, at: [0.39, -0.26], yaw_deg: 6, emoji: bust in silhouette, text: Emma Watson}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.60, -0.17], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
tasks:
  - instruction: move coffee box to taylor swift
    category: Person
    goals: [{object: coffee box, relation: "on", target: taylor swift}]
  - instruction: move coffee box to tom cruise
    category: Person
    goals: [{object: coffee box, relation: "on", target: tom cruise}]
  - instruction: move coffee box to snoop dog
    category: Person
    goals: [{object: coffee box, relation: "on", target: snoop dogg}]
