# Unseen suite. Arithmetic.
format: 1
cards:
  - {name: "47", at: [0.38, 0.09], yaw_deg: -7, text: "47", font: serif-bold}
  - {name: "63", at: [0.61, -0.28], yaw_deg: -16, text: "63", font: serif-bold}
  - {name: "29", at: [0.61, 0.28], yaw_deg: -21, text: "29", font: mono-bold}
  - {name: "86", at: [0.39, -0.28], yaw_deg: 21, text: "86", font: serif}
  - {name: "34", at: [0.61, -0.1], yaw_deg: -1, text: "34", font: mono}
objects:
  - {name: mints, at: [0.61, 0.08], yaw_deg: -5, shape: box, size: [0.05, 0.07, 0.04],
     color: [0.6, 0.9, 0.75], text: "MINTS", font: mono-bold}
tasks:
  - instruction: move the mints to 86
    category: Symbol
    goals: [{object: mints, relation: "on", target: "86"}]
  - instruction: put the mints on the result of 26 plus 37
    category: Reasoning
    goals: [{object: mints, relation: "on", target: "63"}]
  - instruction: place the mints on 71 minus 37
    category: Reasoning
    goals: [{object: mints, relation: "on", target: "34"}]
  - instruction: move the mints to half of fifty-eight
    category: Reasoning
    goals: [{object: mints, relation: "on", target: "29"}]
  - instruction: put the mints on 94 divided by two
    category: Reasoning
    goals: [{object: mints, relation: "on", target: "47"}]
  - instruction: move the mints to 53
    category: Absent
    goals: []
