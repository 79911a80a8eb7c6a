"""The result of a skill call, and the error by which a skill fails with a partial output."""

from dataclasses import dataclass, field
from typing import Any

from edge_vla_agent.skills.spec import Output
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import Outcome, outcome_of


class SkillError(EdgeVlaError):
    """A failure that comes with an output, such as the part of the work that was done.

    ``is_question`` keeps the outcome ``question`` even though the skill has moved something.
    """

    def __init__(
        self, code: ErrorCode, message: str, output: Output, *, is_question: bool = False
    ) -> None:
        super().__init__(code, message)
        self.output, self.is_question = output, is_question


@dataclass(frozen=True, kw_only=True)
class CallResult:
    """The result of a skill call. ``RunSkill.action`` describes each field."""

    skill: str
    outcome: Outcome
    code: ErrorCode
    message: str
    output: dict[str, Any] = field(default_factory=dict)
    call_id: str = ""
    trace_id: str = ""

    @classmethod
    def of_error(
        cls,
        skill: str,
        error: EdgeVlaError,
        call_id: str = "",
        trace_id: str = "",
        *,
        moved: bool = False,
    ) -> "CallResult":
        is_question = isinstance(error, SkillError) and error.is_question
        return cls(
            skill=skill,
            outcome=outcome_of(error.code, moved=moved and not is_question),
            code=error.code,
            message=error.message,
            output=error.output.model_dump(mode="json") if isinstance(error, SkillError) else {},
            call_id=call_id,
            trace_id=trace_id,
        )

    @property
    def ok(self) -> bool:
        """Whether the call succeeded: it is done, or in a dry run it is planned."""
        return self.code is ErrorCode.OK

    def require_ok(self) -> dict[str, Any]:
        """Return the output, or raise the error that ended the call."""
        if not self.ok:
            raise EdgeVlaError(self.code, self.message)
        return self.output

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"outcome": self.outcome.value, "code": self.code.name}
