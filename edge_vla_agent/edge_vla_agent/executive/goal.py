"""`Goal`: a client's request, either an instruction in words or a call of a skill."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import RESUME_PREFIX

MAX_ID_CHARACTERS = 1000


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
        """The id shared by all goals and calls of one task. By default, the first one's id."""
        return self.trace_id or self.goal_id

    @property
    def wording(self) -> str:
        """The request as text for messages: the instruction, or the skill and its arguments."""
        return f"{self.skill} {self.arguments:.200}".strip() if self.skill else self.instruction

    def child(self, *, instruction: str = "", skill: str = "", arguments: str = "") -> "Goal":
        """A nested goal or call in the same trace, with a new id and no request key."""
        return replace(
            self,
            instruction=instruction,
            skill=skill,
            arguments=arguments,
            request_key="",
            goal_id=uuid.uuid4().hex,
            trace_id=self.trace,
            parent_id=self.goal_id,
        )

    def check_ids(self) -> None:
        """Raise `InputError` for an id that is too long or has a reserved prefix."""
        # With this prefix, reasoning would resume a multi-step task and ignore the instruction.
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
