"""Turn an instruction into a typed task, without looking at the scene."""
