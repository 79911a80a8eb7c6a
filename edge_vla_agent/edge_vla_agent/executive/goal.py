"""A client's request, either an instruction or a skill call, and the publisher of its events."""

import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from edge_vla_common.errors import InputError
from edge_vla_common.types.events import Event, GoalStarted
from edge_vla_common.types.plan import MAX_INSTRUCTION_CHARACTERS, RESUME_PREFIX

MAX_ID_CHARACTERS = 1000
# Text in events is truncated to this length. It exceeds the instruction limit, so that a replay
# still refuses an instruction that was too long.
_MAX_TEXT_CHARACTERS = 2 * MAX_INSTRUCTION_CHARACTERS


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The goal of the ``ExecuteInstruction`` or ``RunSkill`` action, which describe each field.

    A skill call has a ``skill`` and its ``arguments`` as JSON, and no instruction. ``parent_id`` is
    the id of the skill call that started this goal, if any.
    """

    instruction: str = ""
    skill: str = ""
    arguments: str = ""
    dry_run: bool = False
    conversation_id: str = ""
    request_key: str = ""
    goal_id: str = ""
    trace_id: str = ""
    parent_id: str = ""
    revisions: Sequence[str] = ()

    @property
    def trace(self) -> str:
        """The id shared by all goals and calls of one task. It defaults to the first goal's id."""
        return self.trace_id or self.goal_id

    @property
    def wording(self) -> str:
        """The request as text for messages: the instruction, or the skill and its arguments."""
        return f"{self.skill} {self.arguments:.200}".strip() if self.skill else self.instruction

    def child(self, *, dry_run: bool = False, **request: Any) -> "Goal":
        """A nested goal or call in the same trace, with a new id and no request key."""
        return Goal(
            **request,
            dry_run=self.dry_run or dry_run,
            conversation_id=self.conversation_id,
            revisions=self.revisions,
            goal_id=uuid.uuid4().hex,
            trace_id=self.trace,
            parent_id=self.goal_id,
        )

    def check_ids(self) -> None:
        """Raise `InputError` for an id that is too long or has a reserved prefix."""
        # This prefix would make the reasoning node resume an old task and ignore the instruction.
        if self.conversation_id.startswith(RESUME_PREFIX):
            raise InputError(
                f'A conversation_id must not start with "{RESUME_PREFIX}", which is reserved '
                "for a multi-step task in progress. Choose another."
            )
        for name in ("conversation_id", "request_key", "trace_id"):
            if (length := len(getattr(self, name))) > MAX_ID_CHARACTERS:
                raise InputError(
                    f"The {name} has {length} characters, and the limit is {MAX_ID_CHARACTERS}."
                )


class GoalPublisher:
    """Stamps one goal's events with its id and the time, and passes them to ``publish``."""

    def __init__(self, goal: Goal, publish: Callable[[Event], None], robot: str = "") -> None:
        self.goal, self._publish, self._robot_key = goal, publish, robot
        self.arguments: Mapping[str, Any] = {}  # A skill call's arguments, once decoded.
        self._arrived_s = time.time()
        self._clock_offset_s = self._arrived_s - time.monotonic()
        self._has_started = False

    def now_s(self) -> float:
        """Unix time, advanced by the monotonic clock so that clock changes keep events ordered."""
        return time.monotonic() + self._clock_offset_s

    def emit(self, event_type: type[Event], **fields: Any) -> None:
        self._publish(event_type(goal_id=self.goal.goal_id, **{"time_s": self.now_s()} | fields))

    def start(self) -> None:
        """Publish `GoalStarted`, unless it has already been published."""
        if self._has_started:
            return
        self._has_started, goal = True, self.goal
        self.emit(
            GoalStarted,
            time_s=self._arrived_s,
            instruction=goal.wording[:_MAX_TEXT_CHARACTERS],
            skill=goal.skill[:_MAX_TEXT_CHARACTERS],
            arguments=self.arguments,
            trace_id=goal.trace[:_MAX_TEXT_CHARACTERS],
            parent_id=goal.parent_id,
            conversation_id=goal.conversation_id[:_MAX_TEXT_CHARACTERS],
            request_key=goal.request_key[:_MAX_TEXT_CHARACTERS],
            robot=self._robot_key,
            dry_run=goal.dry_run,
        )
