"""Turns an instruction and a scene into a plan, a question or a refusal."""
