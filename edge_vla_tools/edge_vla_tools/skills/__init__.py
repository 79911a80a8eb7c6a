"""The skills that need the simulator. The agent loads them through ``edge_vla.skills``."""
