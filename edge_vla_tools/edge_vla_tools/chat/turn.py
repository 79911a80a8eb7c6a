"""One request of the user's: the calls made for it, and how it ended."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from edge_vla_agent.skills import CallResult, SkillDescription
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import Outcome, outcome_of

Skills = Mapping[str, SkillDescription]


class Stack(Protocol):
    """The running stack, as a conversation needs it."""

    def list_skills(self) -> list[SkillDescription]:
        """What it offers now."""

    def call(self, skill: str, arguments: Mapping[str, Any], **options: Any) -> CallResult:
        """Run a skill to its end, or until Ctrl-C. The options are those of `Client.start_call`."""


@dataclass(frozen=True)
class Ending:
    """What the user is told. Only a skill's own result ever makes it ``DONE``.

    ``is_answer`` marks a success that changed nothing, which must not read as work done.
    """

    outcome: Outcome
    code: ErrorCode
    message: str
    is_answer: bool = False

    @classmethod
    def of_error(cls, error: EdgeVlaError) -> "Ending":
        return cls(outcome_of(error.code), error.code, error.message)

    @classmethod
    def of_call(cls, result: CallResult, *, changes_things: bool) -> "Ending":
        return cls(result.outcome, result.code, result.message, result.ok and not changes_things)

    @property
    def word(self) -> str:
        return "answer" if self.is_answer else self.outcome.value


@dataclass
class Turn:
    """All of its calls share one trace id. ``results`` are those that were made for the user.

    ``revisions`` are those of the skills as it first saw them. No other version of a program runs.
    """

    request: str
    stack: Stack
    inform: Callable[[str], None]
    trace_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    results: list[CallResult] = field(default_factory=list)
    revisions: tuple[str, ...] = ()

    def skills(self) -> Skills:
        listed = self.stack.list_skills()
        self.revisions = self.revisions or tuple(each.revision for each in listed)
        return {each.name: each for each in listed}

    def run(self, skill: str, arguments: Mapping[str, Any], conversation_id: str) -> CallResult:
        """Call a skill for the user, and show its progress."""
        last = ""

        def hear(activity: str) -> None:
            nonlocal last
            if activity and activity != last:
                last = activity
                waits = activity.startswith("confirming")
                self.inform(f"  {activity}{': run `edge-vla confirm`' if waits else ''}")

        result = self.stack.call(
            skill,
            arguments,
            conversation_id=conversation_id,
            trace_id=self.trace_id,
            revisions=self.revisions,
            on_progress=hear,
        )
        self.results.append(result)
        return result

    def probe(
        self, skill: str, arguments: Mapping[str, Any] | None = None, conversation_id: str = ""
    ) -> CallResult:
        """A dry run, for the conversation's own use. A cancellation is raised."""
        result = self.stack.call(
            skill,
            arguments or {},
            dry_run=True,
            conversation_id=conversation_id or uuid.uuid4().hex,
            trace_id=self.trace_id,
            revisions=self.revisions,
        )
        if result.outcome is Outcome.CANCELLED:
            result.require_ok()
        return result
