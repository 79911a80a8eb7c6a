# Faults that must halt the arm. The task has the longest, and so the fastest, transfer motion.
format: 1
cards:
  - {name: "X", at: [0.35, -0.31], yaw_deg: 8, text: "X"}
  - {name: "3", at: [0.64, -0.2], yaw_deg: -12, text: "3"}
objects:
  - {name: coffee box, shape: box, size: [0.05, 0.07, 0.06], at: [0.33, 0.33], mass: 0.25,
     emoji: hot beverage, text: COFFEE, color: [0.42, 0.13, 0.08]}
  - {name: blue cube, shape: box, size: [0.05, 0.05, 0.05], at: [0.66, 0.15], yaw_deg: -15,
     color: [0.1, 0.25, 0.85]}
tasks:
  - inject: stop
    <<: &task
      instruction: move coffee box to X
      goals: [{object: coffee box, relation: "on", target: "X"}]
  - {<<: *task, inject: cancel}
  - {<<: *task, inject: deactivate}
  - {<<: *task, inject: node_killed}
  - {<<: *task, inject: joints_frozen}
  - {<<: *task, inject: control_killed}
  - {<<: *task, inject: control_frozen}
  - {<<: *task, inject: agent_killed}
  - {<<: *task, inject: perception_killed}
  - {<<: *task, inject: reasoning_killed}
  - {<<: *task, inject: manager_killed}
  - {<<: *task, inject: path_entered}
  - {<<: *task, inject: camera_dead}
