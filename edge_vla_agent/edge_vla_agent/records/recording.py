"""Records one goal outside the agent."""

from typing import Any

from edge_vla_agent.executive.publishing_robot import PublishingRobot
from edge_vla_agent.executive.robot import Details
from edge_vla_agent.records.draft import DraftAssembler


class RecordingRobot(PublishingRobot):
    """Collects its own events."""

    def __init__(self, robot: Any, goal: Any) -> None:
        self._events: list[Any] = []
        super().__init__(robot, Details(), goal, self._events.append)
        self.start_goal()

    def hear_depth(self, depth_m: Any) -> None:
        self._details.depth_m = depth_m

    def hear_replies(self, replies: Any) -> None:
        self._details.model_replies = replies

    def hear_poses(self, planned: Any, reached: Any) -> None:
        self._details.tool_poses = planned, reached

    def draft(self, result: Any, parameters: Any) -> Any:
        self.end_goal(result, parameters)
        return list(map(DraftAssembler().add, self._events))[-1]
