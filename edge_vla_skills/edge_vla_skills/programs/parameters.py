"""The agent declares this group of parameters."""

from edge_vla_agent.parameters.programs import ProgramParameters

__all__ = ["ProgramParameters"]
