"""What a program has used up, together with the programs that it calls."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NoReturn

from edge_vla_agent.skills import SkillContext
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_skills.programs.parameters import ProgramParameters
from edge_vla_skills.programs.sandbox import limit_error

# Placing and going home only finish a move, and to refuse them would leave a thing in the hand.
_STARTS_A_MOVE = (
    MotionPrimitive.PICK,
    MotionPrimitive.POINT,
    MotionPrimitive.MOVE_TO_POSE,
    MotionPrimitive.FOLLOW,
)

_running: ContextVar["Budget | None"] = ContextVar("budget", default=None)


class Budget:
    """Each method raises ``PROGRAM_LIMIT`` in place of going over a limit."""

    def __init__(self, limits: ProgramParameters) -> None:
        self._limits = limits
        self._calls = 0
        self._is_move_paid = False
        self._overrun: EdgeVlaError | None = None
        self.depth = 0
        self.motions = 0

    def spend_call(self, *, moves: bool) -> None:
        if self._calls == (most := self._limits.max_calls):
            self._refuse(f"it wanted over {most} calls", "max_calls")
        self._calls += 1
        if moves:
            self._spend_motion()
        self._is_move_paid = moves

    def hear_motion(self, request: MotionRequest) -> None:
        """Before control is asked. A call pays for its first move, and a chore has many."""
        if request.primitive in _STARTS_A_MOVE:
            if not self._is_move_paid:
                self._spend_motion()
            self._is_move_paid = False

    def raise_if_overrun(self) -> None:
        """The skill that met the limit may have kept quiet about it."""
        if self._overrun:
            raise self._overrun

    def descend(self) -> None:
        if self.depth == (most := self._limits.max_depth):
            self._refuse(f"programs called each other over {most} deep", "max_depth")
        self.depth += 1

    def _spend_motion(self) -> None:
        if self.motions == (most := self._limits.max_motions):
            self._refuse(f"it wanted over {most} motions", "max_motions")
        self.motions += 1

    def _refuse(self, what: str, parameter: str) -> NoReturn:
        self._overrun = limit_error(what, parameter)
        raise self._overrun


@contextlib.contextmanager
def budget_for_program(context: SkillContext) -> Iterator[Budget]:
    """That of the program which runs on this thread, or else a new one, whose clock then starts."""
    limits, cancel = context.parameters.programs, context.cancel
    with contextlib.ExitStack() as undo:
        if (budget := _running.get()) is None:
            budget = Budget(limits)
            undo.callback(_running.reset, _running.set(budget))
            undo.enter_context(context.watching_motions(budget.hear_motion))
            late = limit_error(f"it ran for over {limits.max_duration_s:g} s", "max_duration_s")
            clock = threading.Timer(limits.max_duration_s, cancel.cancel, (late.code, late.message))
            clock.daemon = True
            clock.start()
            undo.callback(clock.cancel)
        budget.descend()
        try:
            yield budget
        finally:
            budget.depth -= 1
