"""The agent declares this group of parameters."""

from edge_vla_agent.parameters.feedback import FeedbackParameters

__all__ = ["FeedbackParameters"]
