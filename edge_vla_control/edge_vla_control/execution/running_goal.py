"""A goal of the control node while it runs: its feedback, its supervisor and confirm mode."""

import queue
import time
from collections.abc import Callable, Sequence

from rclpy.action.server import ServerGoalHandle

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names
from edge_vla_common.types.motion import MotionStage
from edge_vla_control.model.trajectory import Trajectory
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.safety.supervisor import SupervisorWatch
from edge_vla_interfaces.action import Follow, Manipulate

_CONFIRM_POLL_S = 0.02


class RunningGoal:
    """Reports a skill's stages, and in confirm mode holds it until someone answers."""

    def __init__(
        self,
        handle: ServerGoalHandle,
        cancel: CancelToken,
        supervisor: SupervisorWatch,
        parameters: ControlParameters,
        show_path: Callable[[Sequence[Trajectory]], None],
        show_state: Callable[[], object],
    ) -> None:
        self.handle = handle
        self.cancel = cancel
        self.supervisor = supervisor
        self.stage = MotionStage.PLANNING
        self.answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.reported_at = time.monotonic()
        self._parameters = parameters
        self._show_path = show_path
        self._show_state = show_state

    def report(self) -> None:
        self.reported_at = time.monotonic()
        action = Follow if isinstance(self.handle.request, Follow.Goal) else Manipulate
        self.handle.publish_feedback(action.Feedback(stage=self.stage.value))

    def enter(self, stage: MotionStage) -> None:
        # Between two ticks, the hand could otherwise let go for a supervisor that is dead.
        self.supervisor.check()
        self.cancel.raise_if_cancelled()
        self.stage = stage
        self._show_state()
        self.report()

    def preview(self, trajectories: Sequence[Trajectory]) -> None:
        self._show_path(trajectories)
        if self._parameters.confirm:
            self.answers = queue.SimpleQueue()  # An answer counts only for the motion it saw.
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
