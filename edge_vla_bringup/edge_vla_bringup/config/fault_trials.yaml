# What `edge-vla bench` adds when a suite injects faults, so that a dead camera costs seconds.
# The default allows for a simulator that renders slowly. A real camera gets 5 s.
perception:
  ros__parameters:
    camera:
      triggered_timeout_s: 6.0
