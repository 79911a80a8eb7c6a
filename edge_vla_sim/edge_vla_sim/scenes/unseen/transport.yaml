# Unseen suite. Ways to travel.
format: 1
cards:
  - {name: helicopter, at: [0.61, -0.11], yaw_deg: 16, emoji: helicopter}
  - {name: tractor, at: [0.6, -0.27], yaw_deg: -18, emoji: tractor}
  - {name: ambulance, at: [0.62, 0.28], yaw_deg: 1, emoji: ambulance}
  - {name: canoe, at: [0.38, 0.29], yaw_deg: 23, emoji: canoe}
objects:
  - {name: popcorn, at: [0.6, 0.1], yaw_deg: -11, shape: box, size: [0.06, 0.06, 0.07],
     color: [0.55, 0.8, 0.9], emoji: popcorn}
  - {name: lilac puck, at: [0.39, -0.29], yaw_deg: -10, shape: cylinder, size: [0.055, 0.055, 0.035],
     color: [0.75, 0.6, 0.9]}
  - {name: caddy, at: [0.39, -0.08], yaw_deg: 0, shape: bin, size: [0.14, 0.14, 0.045],
     color: [0.15, 0.4, 0.4]}
tasks:
  - instruction: move the popcorn box to the helicopter
    category: Symbol
    goals: [{object: popcorn, relation: "on", target: helicopter}]
  - instruction: put the popcorn on what a farmer drives
    category: Reasoning
    goals: [{object: popcorn, relation: "on", target: tractor}]
  - instruction: take the lilac puck to the vehicle that goes to the hospital
    category: Reasoning
    goals: [{object: lilac puck, relation: "on", target: ambulance}]
  - instruction: place the puck to the right of the canoe
    category: Symbol
    goals: [{object: lilac puck, relation: right_of, target: canoe}]
  - instruction: drop the lilac puck into the caddy
    category: Symbol
    goals: [{object: lilac puck, relation: in, target: caddy}]
