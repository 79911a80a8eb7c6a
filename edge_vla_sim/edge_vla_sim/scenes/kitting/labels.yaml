# Suite `kitting`: part numbers, and bins that are known by their print or by a label beside them.
format: 1
cards:
  - {name: line label, text: "LINE 2", at: [0.5, 0.0], size: 0.08}
  - {name: scrap label, text: "SCRAP", at: [0.5, 0.26], size: 0.08}
objects:
  - {name: bin C, shape: bin, size: [0.15, 0.19, 0.04], at: [0.635, -0.26], color: [0.6, 0.75, 0.9], text: "C"}
  - {name: line bin, shape: bin, size: [0.15, 0.19, 0.04], at: [0.635, 0.0], color: [0.6, 0.75, 0.9]}
  - {name: scrap bin, shape: bin, size: [0.15, 0.19, 0.04], at: [0.635, 0.26], color: [0.6, 0.75, 0.9]}
  - {name: M3, shape: box, size: [0.045, 0.06, 0.03], at: [0.33, -0.31], color: [0.95, 0.95, 0.95], text: "M3"}
  - {name: M5, shape: box, size: [0.045, 0.06, 0.03], at: [0.44, -0.22], color: [0.95, 0.95, 0.95], text: "M5"}
  - {name: fan, shape: box, size: [0.05, 0.08, 0.03], at: [0.33, -0.12], color: [0.95, 0.95, 0.95], text: "FAN 24V"}
  - {name: R-207, shape: box, size: [0.05, 0.08, 0.03], at: [0.33, 0.04], color: [0.95, 0.95, 0.95], text: "R-207"}
  - {name: R-208, shape: box, size: [0.05, 0.08, 0.03], at: [0.33, 0.19], color: [0.95, 0.95, 0.95], text: "R-208"}
  - {name: peg, shape: cylinder, size: [0.03, 0.03, 0.04], at: [0.38, 0.32], color: [0.45, 0.1, 0.65]}
tasks:
  - instruction: put the M5 box in bin C
    category: Label
    goals: [{object: M5, relation: in, target: bin C}]
  - instruction: R-208 goes in the bin labelled LINE 2
    category: Label
    goals: [{object: R-208, relation: in, target: line bin}]
  - instruction: move the 24V fan to the scrap bin
    category: Label
    goals: [{object: fan, relation: in, target: scrap bin}]
  - instruction: pack the M3 and M5 boxes into line 2
    category: Label
    goals: [{object: [M3, M5], relation: in, target: line bin}]
  - instruction: The purple cylinder is cracked. Put it in scrap.
    category: Reference
    goals: [{object: peg, relation: in, target: scrap bin}]
  - instruction: put the M4 box in bin C
    category: Label
    goals: []
  - instruction: put r-207 in bin c
    category: Follow-up
    follow_ups: ["no, not that one, the R-208"]
    goals:
      - {object: R-208, relation: in, target: bin C}
      - {object: R-207, relation: moved_by, area: [-0.02, -0.02, 0.02, 0.02]}
