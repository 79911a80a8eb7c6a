"""What a caller asks for."""

import uuid
from dataclasses import dataclass, replace

from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import RESUME_PREFIX

MAX_ID_CHARACTERS = 1000


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The goal of ``ExecuteInstruction`` or of ``RunSkill``, which describe each field.

    A call has a ``skill`` and its ``arguments`` as JSON, and no instruction. ``parent_id`` is that
    of the call which made this one, if any did.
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
    revisions: tuple[str, ...] = ()

    @property
    def trace(self) -> str:
        """The id under which it is remembered, with all that it leads to."""
        return self.trace_id or self.goal_id

    @property
    def wording(self) -> str:
        """What it asks for, in a message."""
        return f"{self.skill} {self.arguments:.200}".strip() if self.skill else self.instruction

    def child(self, *, instruction: str = "", skill: str = "", arguments: str = "") -> "Goal":
        """A goal that this one makes on its way."""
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
        """Raise `InputError` for an id that is too long to be remembered, or is not a caller's."""
        # Reasoning would go on with that chore, whatever the instruction says.
        if self.conversation_id.startswith(RESUME_PREFIX):
            raise InputError(
                f'A conversation_id must not start with "{RESUME_PREFIX}", which marks a chore '
                "that is under way. Choose another."
            )
        for name in ("conversation_id", "request_key", "trace_id"):
            if (length := len(getattr(self, name))) > MAX_ID_CHARACTERS:
                raise InputError(
                    f"The {name} has {length} characters, and the limit is {MAX_ID_CHARACTERS}."
                )
