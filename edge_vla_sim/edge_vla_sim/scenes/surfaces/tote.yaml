# What a user declares for the scene `shelving`: the tote's inner floor. The shelf needs no entry.
format: 1
surfaces:
  - {name: tote, height: -0.08, at: [0.5, -0.29], size: [0.29, 0.25]}
