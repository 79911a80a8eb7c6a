"""One running goal of the control node: its feedback, its supervisor and confirm mode."""

import contextlib
import queue
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from rclpy.action.server import ServerGoalHandle

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.motion import MotionStage
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.ros.state_publisher import StatePublisher
from edge_vla_control.safety.interlock import SupervisorWatch
from edge_vla_interfaces.action import Follow, Manipulate

_CONFIRM_POLL_S = 0.02  # How often the wait for approval checks for cancellation.
_FEEDBACK_PERIOD_S = 0.5  # Feedback is repeated, so that the caller knows the goal is alive.


@dataclass(eq=False)
class RunningGoal:
    """A `MotionObserver` that publishes feedback, and in confirm mode waits for approval."""

    _handle: ServerGoalHandle
    _cancel: CancelToken
    supervisor: SupervisorWatch
    _parameters: ControlParameters
    _publisher: StatePublisher
    stage: MotionStage = MotionStage.PLANNING
    answers: queue.SimpleQueue[bool] = field(default_factory=queue.SimpleQueue)
    _reported_at: float = field(default_factory=time.monotonic)

    def tick(self) -> None:
        if time.monotonic() - self._reported_at > _FEEDBACK_PERIOD_S:
            self._report()

    def _report(self) -> None:
        self._reported_at = time.monotonic()
        action = Follow if isinstance(self._handle.request, Follow.Goal) else Manipulate
        self._handle.publish_feedback(action.Feedback(stage=self.stage.value))

    def enter(self, stage: MotionStage) -> None:
        # Check the supervisor now, or the gripper could open after it died, before the next tick.
        self.supervisor.check()
        self._cancel.raise_if_cancelled()
        self.stage = stage
        self._publisher.publish_state()
        self._report()

    def preview(self, trajectories: Sequence[Trajectory]) -> None:
        self._publisher.publish_path(trajectories)
        if self._parameters.confirm:
            self.answers = queue.SimpleQueue()  # Discard answers to earlier previews.
            self.enter(MotionStage.CONFIRMING)
            confirmed = self._await_answer()
            self.stage = MotionStage.PLANNING
            if not confirmed:
                raise EdgeVlaError(ErrorCode.CANCELLED, "The motion was declined.")

    def _await_answer(self) -> bool:
        timeout_s = self._parameters.confirm_timeout_s
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            self._cancel.raise_if_cancelled()
            with contextlib.suppress(queue.Empty):
                return self.answers.get(timeout=_CONFIRM_POLL_S)
        raise EdgeVlaError(
            ErrorCode.TIMEOUT,
            f"The motion was not confirmed within {timeout_s:g} s. "
            f"Call the '{names.CONFIRM_SERVICE}' service while it is previewed.",
        )
