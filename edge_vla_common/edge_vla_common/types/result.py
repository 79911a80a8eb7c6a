"""A goal's progress and result, shared by the ROS action, the Python client and ``--json``."""

from dataclasses import asdict, dataclass, field
from enum import Enum
from math import degrees
from typing import Any

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Step


class Outcome(str, Enum):
    """How a goal ended. ``DONE`` means that the sensors have confirmed the result."""

    PLANNED = "planned"
    DONE = "done"
    QUESTION = "question"
    REFUSED = "refused"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Phase(str, Enum):
    """The stage that a running goal is in."""

    OBSERVING = "observing"
    GROUNDING = "grounding"
    CONFIRMING = "confirming"
    PICKING = "picking"
    PLACING = "placing"
    POINTING = "pointing"
    HOMING = "homing"
    VERIFYING = "verifying"


_OUTCOMES = {
    ErrorCode.CANCELLED: Outcome.CANCELLED,
    ErrorCode.STOPPED: Outcome.CANCELLED,
    ErrorCode.NOT_UNDERSTOOD: Outcome.QUESTION,
    ErrorCode.AMBIGUOUS: Outcome.QUESTION,
    ErrorCode.NEEDS_CONFIRMATION: Outcome.QUESTION,
    ErrorCode.BUSY: Outcome.REFUSED,
    ErrorCode.INVALID_INPUT: Outcome.REFUSED,
    ErrorCode.CAMERA_DRIFT: Outcome.REFUSED,
    ErrorCode.NOT_FOUND: Outcome.REFUSED,
    ErrorCode.UNSUPPORTED: Outcome.REFUSED,
    ErrorCode.PROHIBITED: Outcome.REFUSED,
    ErrorCode.OUT_OF_REACH: Outcome.REFUSED,
    ErrorCode.NOT_GRASPABLE: Outcome.REFUSED,
    ErrorCode.NO_ROOM: Outcome.REFUSED,
    ErrorCode.HAND_FULL: Outcome.REFUSED,
    ErrorCode.RULE_VIOLATED: Outcome.REFUSED,
}
ANSWERABLE = frozenset({ErrorCode.AMBIGUOUS, ErrorCode.NEEDS_CONFIRMATION})
"""The codes of questions that the user can answer with the conversation's next goal."""


def outcome_of(code: ErrorCode, *, moved: bool = False) -> Outcome:
    """The outcome of a goal that ended in an error.

    A refusal means that nothing was touched. So if the goal has already ``moved`` something, every
    error except a cancellation is a failure. Only the agent's loop may ask a question after a move,
    because it first empties the gripper and sends the arm home, and can resume after the answer.
    """
    outcome = _OUTCOMES.get(code, Outcome.FAILED)
    return Outcome.FAILED if moved and outcome is not Outcome.CANCELLED else outcome


def is_declined(code: ErrorCode) -> bool:
    """Whether the code is a question or a refusal. A motion that fails with it never started."""
    return outcome_of(code) in (Outcome.QUESTION, Outcome.REFUSED)


@dataclass(kw_only=True)
class Timings:
    """Where a goal's time went, in seconds on the wall clock."""

    perception_s: float = 0.0
    reasoning_s: float = 0.0
    planning_s: float = 0.0
    motion_s: float = 0.0
    verification_s: float = 0.0
    total_s: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Progress:
    """A running goal. ``step`` counts from 1, and is 0 until there is a plan."""

    phase: Phase
    step: int
    step_count: int
    retries: int
    elapsed_s: float


@dataclass(frozen=True, kw_only=True)
class Effects:
    """What a goal or a skill call has done to the objects on the table.

    Attributes:
        moved: The name of each object that was moved as asked.
        touched: The name of each other object that was gripped, set aside, put back or displaced.
        drops: How often an object slipped out of the fingers.
    """

    moved: tuple[str, ...] = ()
    touched: tuple[str, ...] = ()
    drops: int = 0

    def to_json(self) -> dict[str, Any]:
        return {"moved": list(self.moved), "touched": list(self.touched), "drops": self.drops}


@dataclass(frozen=True, kw_only=True)
class InstructionResult(Effects):
    """The result of a goal. See ``ExecuteInstruction.action`` for the fields."""

    instruction: str
    outcome: Outcome
    code: ErrorCode
    message: str
    steps: tuple[Step, ...] = ()
    timings: Timings = field(default_factory=Timings)
    steps_done: int = 0
    retries: int = 0
    goal_id: str = ""

    @classmethod
    def of_error(
        cls, instruction: str, error: EdgeVlaError, goal_id: str = ""
    ) -> "InstructionResult":
        """A result that holds only an error, with no steps or timings."""
        return cls(
            instruction=instruction,
            outcome=outcome_of(error.code),
            code=error.code,
            message=error.message,
            goal_id=goal_id,
        )

    def to_json(self) -> dict[str, Any]:
        """The object that ``--json`` prints."""
        return {
            "instruction": self.instruction,
            "outcome": self.outcome.value,
            "code": self.code.name,
            "message": self.message,
            "steps": [_step_to_json(step) for step in self.steps],
            "timings": {name: round(value, 3) for name, value in asdict(self.timings).items()},
            "steps_done": self.steps_done,
            "retries": self.retries,
            "goal_id": self.goal_id,
            **super().to_json(),
        }


def _step_to_json(step: Step) -> dict[str, Any]:
    return {
        "task": step.task.value,
        "relation": step.relation.value if step.relation else None,
        "object_px": [int(value) for value in step.object_px],
        "target_px": [int(value) for value in step.target_px] if step.target_px else None,
        "object_name": step.object_name,
        "target_name": step.target_name or None,
        **({"place_name": step.place_name} if step.place_name else {}),
        **({"turn_deg": round(degrees(step.turn_rad), 1)} if step.turn_rad else {}),
        **({"push": True} if step.push else {}),
    }
