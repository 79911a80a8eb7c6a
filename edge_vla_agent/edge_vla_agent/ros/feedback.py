"""Sends action feedback to the clients of running goals, at least once a second."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rclpy.action.server import ServerGoalHandle
from rclpy.duration import Duration
from rclpy.node import Node

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.skills.messages import feedback_to_message
from edge_vla_common.ros.threads import on_executor
from edge_vla_common.types.result import Phase, Progress
from edge_vla_interfaces.action import RunSkill

_FEEDBACK_PERIOD_S = 0.8  # With the node's 0.15 s timer, this keeps every gap under a second.
_FIRST_PROGRESS = Progress(phase=Phase.OBSERVING, step=0, step_count=0, retries=0, elapsed_s=0.0)


@dataclass(eq=False)
class _Recipient:
    """One client's goal handle, and the feedback message last sent to it."""

    handle: ServerGoalHandle
    key: object
    feedback: Any
    started_s: float = field(default_factory=time.monotonic)
    sent_s: float = field(default_factory=time.monotonic)

    def send(self, feedback: Any) -> None:
        self.feedback, self.sent_s = feedback, time.monotonic()
        self.feedback.elapsed = Duration(seconds=self.sent_s - self.started_s).to_msg()
        self.handle.publish_feedback(self.feedback)


class FeedbackPublisher:
    """Sends each goal's feedback to its client, and to any goal that repeats its request key."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._recipients: list[_Recipient] = []

    @contextmanager
    def publishing(
        self, handle: ServerGoalHandle, goal: Goal
    ) -> Iterator[Callable[[Progress | str], None]]:
        """Register a goal for the block's duration, and yield the function that sends feedback."""
        is_call = isinstance(handle.request, RunSkill.Goal)
        key = (is_call, goal.skill, goal.request_key) if goal.request_key else goal.goal_id
        recipient = _Recipient(
            handle, key, feedback_to_message("working" if is_call else _FIRST_PROGRESS)
        )
        if earlier := self._with_key(key):
            recipient.feedback, recipient.started_s = earlier[0].feedback, earlier[0].started_s

        def send(status: Progress | str) -> None:
            for each in self._with_key(key):
                on_executor(self._node, partial(each.send, feedback_to_message(status)))

        self._recipients.append(recipient)
        try:
            yield send
        finally:
            self._recipients.remove(recipient)

    def repeat_if_due(self) -> None:
        """Resend the last feedback of goals that have been quiet. Call it on the executor."""
        for each in list(self._recipients):
            if time.monotonic() - each.sent_s > _FEEDBACK_PERIOD_S:
                each.send(each.feedback)

    def _with_key(self, key: object) -> list[_Recipient]:
        return [each for each in list(self._recipients) if each.key == key]
