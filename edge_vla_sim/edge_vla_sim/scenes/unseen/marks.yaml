# Unseen suite. Letters and signs.
format: 1
cards:
  - {name: "Ω", at: [0.39, 0.1], yaw_deg: -7, text: "Ω", font: serif-bold}
  - {name: "&", at: [0.37, -0.1], yaw_deg: 5, text: "&", font: serif-bold}
  - {name: K, at: [0.6, -0.28], yaw_deg: 21, text: "K", font: serif}
  - {name: "€", at: [0.62, -0.11], yaw_deg: -5, text: "€", font: mono-bold}
  - {name: W, at: [0.39, -0.28], yaw_deg: 12, text: "W", font: mono}
objects:
  - {name: cocoa carton, at: [0.6, 0.09], yaw_deg: 6, shape: box, size: [0.055, 0.075, 0.05],
     color: [0.2, 0.3, 0.55], text: "COCOA", font: serif-bold}
  - {name: lilac puck, at: [0.38, 0.27], yaw_deg: -15, shape: cylinder, size: [0.055, 0.055, 0.035],
     color: [0.75, 0.6, 0.9]}
tasks:
  - instruction: put the cocoa carton on the letter K
    category: Symbol
    goals: [{object: cocoa carton, relation: "on", target: K}]
  - instruction: Move the lilac puck onto the ampersand.
    category: Symbol
    goals: [{object: lilac puck, relation: "on", target: "&"}]
  - instruction: take the cocoa to the euro sign
    category: Symbol
    goals: [{object: cocoa carton, relation: "on", target: "€"}]
  - instruction: set the puck down next to W
    category: Symbol
    goals: [{object: lilac puck, relation: near, target: W}]
  - instruction: could you place the cocoa carton on the omega?
    category: Symbol
    goals: [{object: cocoa carton, relation: "on", target: "Ω"}]
