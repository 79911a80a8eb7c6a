# Unseen suite. People by printed name. This measures reading, not face recognition.
format: 1
cards:
  - {name: Serena Williams, at: [0.62, -0.29], yaw_deg: 10,
     text: "Serena Williams", font: serif-bold}
  - {name: Keanu Reeves, at: [0.37, -0.11], yaw_deg: 24, text: "Keanu Reeves", font: mono-bold}
  - {name: Frida Kahlo, at: [0.39, 0.28], yaw_deg: 21, text: "Frida Kahlo", font: serif}
  - {name: Nelson Mandela, at: [0.62, 0.09], yaw_deg: -23, text: "Nelson Mandela", font: serif-bold}
  - {name: Usain Bolt, at: [0.39, -0.27], yaw_deg: 7, text: "Usain Bolt", font: mono}
objects:
  - {name: popcorn, at: [0.62, -0.11], yaw_deg: -8, shape: box, size: [0.06, 0.06, 0.07],
     color: [0.55, 0.8, 0.9], emoji: popcorn}
tasks:
  - instruction: give the popcorn to Keanu Reeves
    category: Person
    goals: [{object: popcorn, relation: "on", target: Keanu Reeves}]
  - instruction: move the popcorn to frida kahlo
    category: Person
    goals: [{object: popcorn, relation: "on", target: Frida Kahlo}]
  - instruction: put the popcorn box on Mandela
    category: Person
    goals: [{object: popcorn, relation: "on", target: Nelson Mandela}]
  - instruction: place the popcorn beside Serena
    category: Person
    goals: [{object: popcorn, relation: near, target: Serena Williams}]
  - instruction: move the popcorn to Agatha Christie
    category: Absent
    goals: []
