"""The agent's long-term memory of what it has seen and done, in one SQLite file."""

from edge_vla_skills.memory.store import MemoryStore, PolicyTrial, memory_file

__all__ = ["MemoryStore", "PolicyTrial", "memory_file"]
