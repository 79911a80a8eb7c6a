"""The public API for reading the agent's goal records. It needs no ROS."""

from edge_vla_agent.records.log import GoalLog, Grounding, Look, Motion
from edge_vla_agent.records.record import Record
from edge_vla_agent.records.store import RecordStore

__all__ = ["GoalLog", "Grounding", "Look", "Motion", "Record", "RecordStore"]
