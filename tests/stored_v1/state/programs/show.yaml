format: 1
description: Point at a thing, and go home.
parameters:
- name: what
  type: thing
  description: What to point at.
- name: rounds
  type: integer
  description: How often.
  default: 2
source: |
  for _ in range(rounds):
      point(what)
  home()
