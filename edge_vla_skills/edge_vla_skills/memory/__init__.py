"""What the agent has seen and done, in one SQLite file. Using it needs no ROS."""

from edge_vla_skills.memory.store import MemoryStore, PolicyTrial, memory_file

__all__ = ["MemoryStore", "PolicyTrial", "memory_file"]
