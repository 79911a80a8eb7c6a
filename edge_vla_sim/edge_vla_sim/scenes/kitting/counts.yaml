# Suite `kitting`: quantities of interchangeable parts, kit lists and follow-ups.
format: 1
objects:
  - {name: white bin, shape: bin, size: [0.16, 0.2, 0.04], at: [0.63, -0.22], color: [0.92, 0.92, 0.92]}
  - {name: black bin, shape: bin, size: [0.16, 0.2, 0.04], at: [0.63, 0.22], color: [0.08, 0.08, 0.08]}
  - {name: blue 1, shape: box, size: [0.03, 0.03, 0.03], at: [0.33, -0.31], color: [0.05, 0.15, 0.8]}
  - {name: blue 2, shape: box, size: [0.03, 0.03, 0.03], at: [0.44, -0.27], color: [0.05, 0.15, 0.8], yaw_deg: 25}
  - {name: blue 3, shape: box, size: [0.03, 0.03, 0.03], at: [0.34, -0.17], color: [0.05, 0.15, 0.8]}
  - {name: blue 4, shape: box, size: [0.03, 0.03, 0.03], at: [0.45, -0.09], color: [0.05, 0.15, 0.8], yaw_deg: -15}
  - {name: yellow 1, shape: cylinder, size: [0.032, 0.032, 0.04], at: [0.34, 0.03], color: [0.9, 0.8, 0.05]}
  - {name: yellow 2, shape: cylinder, size: [0.032, 0.032, 0.04], at: [0.45, 0.1], color: [0.9, 0.8, 0.05]}
  - {name: yellow 3, shape: cylinder, size: [0.032, 0.032, 0.04], at: [0.34, 0.18], color: [0.9, 0.8, 0.05]}
  - {name: ball, shape: sphere, size: [0.04, 0.04, 0.04], at: [0.42, 0.3], color: [0.8, 0.05, 0.05]}
tasks:
  - instruction: drop a blue cube into the white bin
    category: Quantity
    goals: [{object: &cubes [blue 1, blue 2, blue 3, blue 4], count: 1, relation: in, target: white bin}]
  - instruction: move half of the blue cubes to the black bin
    category: Quantity
    goals: [{object: *cubes, count: 2, relation: in, target: black bin}]
  - instruction: put all but one of the cylinders in the white bin
    category: Quantity
    goals: [{object: &cylinders [yellow 1, yellow 2, yellow 3], count: 2, relation: in, target: white bin}]
  - instruction: place one yellow cylinder in each bin
    category: Quantity
    goals:
      - {object: *cylinders, count: 1, relation: in, target: white bin}
      - {object: *cylinders, count: 1, relation: in, target: black bin}
  - instruction: the black bin needs 2 blue cubes and 1 yellow cylinder
    category: Quantity
    goals:
      - {object: *cubes, count: 2, relation: in, target: black bin}
      - {object: *cylinders, count: 1, relation: in, target: black bin}
  - instruction: put two blue cubes and four cylinders in the white bin
    category: Shortage
    goals: []
  - instruction: put two cylinders in each bin
    category: Shortage
    goals: []
  - instruction: put a cube in the black bin
    category: Follow-up
    follow_ups: [another one]
    goals: [{object: *cubes, count: 2, relation: in, target: black bin}]
  - instruction: put one blue cube in the white bin
    category: Follow-up
    follow_ups: [and a cylinder too]
    goals:
      - {object: *cubes, count: 1, relation: in, target: white bin}
      - {object: *cylinders, count: 1, relation: in, target: white bin}
  - instruction: put a yellow cylinder in the white bin
    category: Follow-up
    follow_ups: [now do the same for the black bin]
    goals:
      - {object: *cylinders, count: 1, relation: in, target: white bin}
      - {object: *cylinders, count: 1, relation: in, target: black bin}
  - instruction: Lege zwei blaue Würfel in die weiße Kiste und dann den Ball in die schwarze Kiste
    category: Languages
    ordered: true
    goals:
      - {object: *cubes, count: 2, relation: in, target: white bin}
      - {object: ball, relation: in, target: black bin}
