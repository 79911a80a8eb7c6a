"""One running goal of the control node: its feedback, its supervisor and confirm mode."""

import queue
import time
from collections.abc import Sequence

from rclpy.action.server import ServerGoalHandle

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.motion import MotionStage
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.ros.state_publisher import StatePublisher
from edge_vla_control.safety.supervisor import SupervisorWatch
from edge_vla_interfaces.action import Follow, Manipulate

_CONFIRM_POLL_S = 0.02  # How often the wait for approval checks for cancellation.
_FEEDBACK_PERIOD_S = 0.5  # Feedback is repeated, so that the caller knows the goal is alive.


class RunningGoal:
    """A `MotionObserver` that publishes feedback, and in confirm mode waits for approval."""

    def __init__(
        self,
        handle: ServerGoalHandle,
        cancel: CancelToken,
        supervisor: SupervisorWatch,
        parameters: ControlParameters,
        publisher: StatePublisher,
    ) -> None:
        self.handle = handle
        self.cancel = cancel
        self.supervisor = supervisor
        self.stage = MotionStage.PLANNING
        self.answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._reported_at = time.monotonic()
        self._parameters = parameters
        self._publisher = publisher

    def tick(self) -> None:
        self.supervisor.check()
        if time.monotonic() - self._reported_at > _FEEDBACK_PERIOD_S:
            self._report()

    def _report(self) -> None:
        self._reported_at = time.monotonic()
        action = Follow if isinstance(self.handle.request, Follow.Goal) else Manipulate
        self.handle.publish_feedback(action.Feedback(stage=self.stage.value))

    def enter(self, stage: MotionStage) -> None:
        # Check now, or the gripper could open between the supervisor's death and the next tick.
        self.supervisor.check()
        self.cancel.raise_if_cancelled()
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
            self.cancel.raise_if_cancelled()
            try:
                return self.answers.get(timeout=_CONFIRM_POLL_S)
            except queue.Empty:
                continue
        raise EdgeVlaError(
            ErrorCode.TIMEOUT,
            f"The motion was not confirmed within {timeout_s:g} s. "
            f"Call the '{names.CONFIRM_SERVICE}' service while it is previewed.",
        )
