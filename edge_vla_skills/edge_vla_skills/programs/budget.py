"""Enforces a program's limits on calls, motions, nesting and time. Nested programs share them."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NoReturn

from edge_vla_agent.parameters.programs import ProgramParameters
from edge_vla_agent.skills import SkillContext
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_skills.programs.sandbox import limit_error

# Placing and going home are not counted, because a refusal would leave an object in the gripper.
_COUNTED_PRIMITIVES = (
    MotionPrimitive.PICK,
    MotionPrimitive.PUSH,
    MotionPrimitive.POINT,
    MotionPrimitive.MOVE_TO_POSE,
    MotionPrimitive.FOLLOW,
)

_current_budget: ContextVar["Budget | None"] = ContextVar("budget", default=None)


class Budget:
    """Counts what a program uses, and raises ``PROGRAM_LIMIT`` before a limit is exceeded."""

    def __init__(self, limits: ProgramParameters) -> None:
        self._limits = limits
        self._calls = 0
        self._is_next_motion_counted = False
        self._overrun: EdgeVlaError | None = None
        self.depth = 0
        self.motions = 0

    def spend_call(self, *, moves: bool) -> None:
        """Count a skill call before it starts, and its first motion if the skill moves the arm."""
        if self._calls == (limit := self._limits.max_calls):
            self._refuse(f"it wanted over {limit} calls", "max_calls")
        self._calls += 1
        if moves:
            self._spend_motion()
        self._is_next_motion_counted = moves

    def on_motion(self, request: MotionRequest) -> None:
        """Count a motion before it starts. A call's first motion was counted with the call."""
        if request.primitive in _COUNTED_PRIMITIVES:
            if not self._is_next_motion_counted:
                self._spend_motion()
            self._is_next_motion_counted = False

    def raise_if_overrun(self) -> None:
        """Raise an earlier limit error again, in case the skill that received it swallowed it."""
        if self._overrun:
            raise self._overrun

    def enter_program(self) -> None:
        if self.depth == (limit := self._limits.max_depth):
            self._refuse(f"programs called each other over {limit} deep", "max_depth")
        self.depth += 1

    def _spend_motion(self) -> None:
        if self.motions == (limit := self._limits.max_motions):
            self._refuse(f"it wanted over {limit} motions", "max_motions")
        self.motions += 1

    def _refuse(self, reason: str, parameter: str) -> NoReturn:
        self._overrun = limit_error(reason, parameter)
        raise self._overrun


@contextlib.contextmanager
def budget_for_program(context: SkillContext) -> Iterator[Budget]:
    """Enter the budget of the program running on this thread, or start a new one and its timer."""
    limits, cancel = context.parameters.programs, context.cancel
    with contextlib.ExitStack() as cleanup:
        if (budget := _current_budget.get()) is None:
            budget = Budget(limits)
            cleanup.callback(_current_budget.reset, _current_budget.set(budget))
            cleanup.enter_context(context.watching_motions(budget.on_motion))
            timeout = limit_error(f"it ran for over {limits.max_duration_s:g} s", "max_duration_s")
            timer = threading.Timer(
                limits.max_duration_s, cancel.cancel, (timeout.code, timeout.message)
            )
            timer.daemon = True
            timer.start()
            cleanup.callback(timer.cancel)
        budget.enter_program()
        try:
            yield budget
        finally:
            budget.depth -= 1
