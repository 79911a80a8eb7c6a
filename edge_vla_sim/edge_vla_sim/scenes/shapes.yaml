# RT2-Sim24: pictures, with other words for where the box goes.
format: 1
cards:
  - {name: dog, at: [0.48, 0.20], yaw_deg: 10, emoji: dog}
  - {name: heart, at: [0.38, -0.05], yaw_deg: -14, emoji: heavy black heart}
  - {name: star, at: [0.61, -0.23], yaw_deg: 20, emoji: white medium star}
  - {name: moon, at: [0.38, -0.27], yaw_deg: 4, emoji: crescent moon}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.62, -0.01], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
tasks:
  - instruction: put coffee box close to dog
    category: Symbol
    goals: [{object: coffee box, relation: near, target: dog}]
  - instruction: put coffee box on top of heart
    category: Symbol
    goals: [{object: coffee box, relation: "on", target: heart}]
  - instruction: place coffee box above star
    category: Symbol
    goals: [{object: coffee box, relation: "on", target: star}]
