"""Turns a task and a scene into steps, and keeps the state of a dialogue."""
