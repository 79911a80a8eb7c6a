"""The reasoning node, which turns an instruction and a scene into a plan, a question or a refusal.

`reasoner` runs the stages in order: `interpreters` parse the text, `grounding` finds the entities
that they refer to, and `task_planning` chooses the steps. `backends` holds the recognition models.
"""
