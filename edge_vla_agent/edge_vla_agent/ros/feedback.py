"""Sends action feedback to the clients of running goals, at least once a second."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.action.server import ServerGoalHandle
from rclpy.duration import Duration
from rclpy.node import Node

from edge_vla_agent.executive.goal import Goal
from edge_vla_common.ros.threads import on_executor

_FEEDBACK_PERIOD_S = 0.8  # With the node's 0.15 s timer, this keeps every gap under a second.


@dataclass(eq=False)
class _Recipient:
    """One client's goal handle, and the feedback last sent to it."""

    handle: ServerGoalHandle
    goal: Goal
    feedback: Any
    started_s: float
    sent_s: float

    def send(self, feedback: Any) -> None:
        self.feedback, self.sent_s = feedback, time.monotonic()
        self.feedback.elapsed = Duration(seconds=self.sent_s - self.started_s).to_msg()
        self.handle.publish_feedback(self.feedback)


class FeedbackPublisher:
    """A goal's feedback also goes to any later goal that repeats its request key."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._recipients: list[_Recipient] = []

    @contextmanager
    def publishing(
        self, handle: ServerGoalHandle, goal: Goal, first: Any
    ) -> Iterator[Callable[[Any], None]]:
        """Register a goal for the block's duration, and yield the function that sends feedback."""
        own = _Recipient(handle, goal, first, time.monotonic(), time.monotonic())
        if earlier := self._sharing_key_with(own):
            own.feedback, own.started_s = earlier[0].feedback, earlier[0].started_s

        def send(feedback: Any) -> None:
            for each in {own, *self._sharing_key_with(own)}:
                on_executor(self._node, partial(each.send, feedback))

        self._recipients.append(own)
        try:
            yield send
        finally:
            self._recipients.remove(own)

    def repeat_if_due(self) -> None:
        """Resend the last feedback of goals that have been quiet. Call it on the executor."""
        for each in list(self._recipients):
            if time.monotonic() - each.sent_s > _FEEDBACK_PERIOD_S:
                each.send(each.feedback)

    def _sharing_key_with(self, own: _Recipient) -> list[_Recipient]:
        return [
            each
            for each in list(self._recipients)
            if own.goal.request_key
            and (each.goal.request_key, each.goal.skill) == (own.goal.request_key, own.goal.skill)
            and type(each.feedback) is type(own.feedback)
        ]
