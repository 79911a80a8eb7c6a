# Faults of the scene, the camera and the nodes. The layout leaves room to move objects.
format: 1
cards:
  - {name: "X", at: [0.45, -0.1], yaw_deg: 8, text: "X"}
  - {name: "3", at: [0.64, -0.29], yaw_deg: -12, text: "3"}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.48, 0.22], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
  - {name: blue cube, shape: box, size: [0.05, 0.05, 0.05], at: [0.35, -0.3], yaw_deg: -15,
     color: [0.1, 0.25, 0.85]}
tasks:
  - inject: object_moved
    <<: &task
      instruction: move coffee box to X
      goals: [{object: coffee box, relation: "on", target: "X"}]
  - {<<: *task, inject: slip}
  - {<<: *task, inject: placement_spoiled}
  - {<<: *task, inject: camera_dropout}
  - {<<: *task, inject: obstacle}
  - {<<: *task, inject: node_respawned}
  - {<<: *task, inject: moved_every_try}
  - {<<: *task, inject: thing_removed}
  - {<<: *task, inject: arm_blocked}
