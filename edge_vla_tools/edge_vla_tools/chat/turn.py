"""One turn of a chat: the user's request, the skill calls made for it, and the response."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from edge_vla_agent.skills import CallResult, SkillDescription
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import Outcome, outcome_of
from edge_vla_tools.output import without_repeats

Skills = Mapping[str, SkillDescription]


class Stack(Protocol):
    """The part of the running stack that a conversation uses."""

    def list_skills(self) -> list[SkillDescription]:
        """The skills that are available now."""

    def call(self, skill: str, arguments: Mapping[str, Any], **options: Any) -> CallResult:
        """Run a skill to its end, or until Ctrl-C. The options are those of `Client.start_call`."""


@dataclass(frozen=True)
class Response:
    """What the user is told at the end of a turn. Only a skill's result can make it ``DONE``.

    ``is_answer`` marks a success that changed nothing. It is shown as "answer", never as "done".
    """

    outcome: Outcome
    code: ErrorCode
    message: str
    is_answer: bool = False

    @classmethod
    def of_error(cls, error: EdgeVlaError) -> "Response":
        return cls(outcome_of(error.code), error.code, error.message)

    @classmethod
    def of_call(cls, result: CallResult, *, changes_things: bool) -> "Response":
        return cls(result.outcome, result.code, result.message, result.ok and not changes_things)

    @property
    def word(self) -> str:
        return "answer" if self.is_answer else self.outcome.value


@dataclass
class Turn:
    """Makes the skill calls for one request."""

    request: str  # What the user typed.
    stack: Stack
    inform: Callable[[str], None]  # Shows a line of progress to the user.
    trace_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    results: list[CallResult] = field(default_factory=list)  # Dry runs are left out.
    # The saved programs' revisions at the turn's start. The agent refuses any edited after that.
    revisions: tuple[str, ...] = ()

    def skills(self) -> Skills:
        descriptions = self.stack.list_skills()
        self.revisions = self.revisions or tuple(each.revision for each in descriptions)
        return {each.name: each for each in descriptions}

    def run(self, skill: str, arguments: Mapping[str, Any], conversation_id: str) -> CallResult:
        """Call a skill for the user, and show its progress."""

        def show_progress(activity: str) -> None:
            needs_approval = activity.startswith("confirming")
            self.inform(f"  {activity}{': run `edge-vla confirm`' if needs_approval else ''}")

        on_progress = without_repeats(show_progress)
        self.results.append(self._call(skill, arguments, conversation_id, on_progress=on_progress))
        return self.results[-1]

    def dry_run(
        self, skill: str, arguments: Mapping[str, Any] | None = None, conversation_id: str = ""
    ) -> CallResult:
        """Call a skill without any effect, to gather facts or check a plan. Raise if cancelled."""
        conversation_id = conversation_id or uuid.uuid4().hex
        result = self._call(skill, arguments or {}, conversation_id, dry_run=True)
        if result.outcome is Outcome.CANCELLED:
            result.require_ok()
        return result

    def _call(
        self, skill: str, arguments: Mapping[str, Any], conversation_id: str, **options: Any
    ) -> CallResult:
        options |= {"trace_id": self.trace_id, "revisions": self.revisions}
        return self.stack.call(skill, arguments, conversation_id=conversation_id, **options)
