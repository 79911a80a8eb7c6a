# A shelf on the table, and a tote on a lower stand beside the table.
format: 1
table: [-0.28, -0.155, 1.12, 0.65]
surfaces: surfaces/tote.yaml
objects:
  - {name: shelf, shape: box, size: [0.16, 0.26, 0.012], at: [0.67, 0.22], z: 0.128, fixed: true, color: [0.85, 0.83, 0.78]}
  - {name: left wall, shape: box, size: [0.16, 0.012, 0.128], at: [0.67, 0.096], fixed: true, color: [0.85, 0.83, 0.78]}
  - {name: right wall, shape: box, size: [0.16, 0.012, 0.128], at: [0.67, 0.344], fixed: true, color: [0.85, 0.83, 0.78]}
  - {name: stand, shape: box, size: [0.34, 0.28, 0.02], at: [0.5, -0.3], z: -0.105, fixed: true, color: [0.2, 0.21, 0.23]}
  - {name: tote, shape: bin, size: [0.3, 0.26, 0.11], at: [0.5, -0.29], z: -0.085, fixed: true, color: [0.25, 0.3, 0.36]}
  - {name: can, shape: cylinder, size: [0.05, 0.05, 0.08], at: [0.4, 0.0], color: [0.05, 0.6, 0.1]}
  - {name: table cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.36, 0.24], color: [0.8, 0.05, 0.05]}
  - {name: shelf cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.65, 0.29], on_top_of: shelf, color: [0.8, 0.05, 0.05]}
  - {name: yellow cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.44, -0.3], color: [0.9, 0.8, 0.05], yaw_deg: 20}
  - {name: blue cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.57, -0.28], color: [0.05, 0.15, 0.8]}
tasks:
  - instruction: put the green can on the shelf
    goals: [{object: can, relation: "on", target: shelf}]
  - instruction: take the red cube off the shelf and put it on the table
    goals: [{object: shelf cube, relation: within, area: [0.2, -0.155, 0.85, 0.5]}]
  - instruction: move the red cube from the table to the tote
    goals: [{object: table cube, relation: in, target: tote}]
  - instruction: put everything from the tote on the table
    goals: [{object: [yellow cube, blue cube], relation: out_of, target: tote}]
  - instruction: put the green can on the side table
    goals: []
