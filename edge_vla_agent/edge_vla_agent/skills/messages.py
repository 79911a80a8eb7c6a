"""Converts results, skill descriptions and feedback to and from the agent's ROS messages."""

import json
from typing import Any

from edge_vla_agent.skills.result import CallResult
from edge_vla_agent.skills.spec import SkillDescription
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros.primitives import seconds_of
from edge_vla_common.types.result import Outcome, Phase, Progress
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import ExecuteInstruction, RunSkill

_JSON_FIELDS = ("input_schema", "output_schema", "example")  # Fields of `SkillDescription`.
_PROGRESS_COUNTS = ("step", "step_count", "retries")


def call_result_to_message(result: CallResult) -> RunSkill.Result:
    fields = result.to_json() | {"output": json.dumps(result.output) if result.output else ""}
    fields["code_name"] = fields.pop("code")
    return RunSkill.Result(code=int(result.code), **{k: _as_utf8(v) for k, v in fields.items()})


def call_result_from_message(message: RunSkill.Result) -> CallResult:
    return CallResult(
        skill=message.skill,
        outcome=Outcome(message.outcome),
        # A newer agent may send an error code that this version does not know.
        code=ErrorCode.__members__.get(message.code_name, ErrorCode.INTERNAL_ERROR),
        message=message.message,
        output=json.loads(message.output or "{}"),
        call_id=message.call_id,
        trace_id=message.trace_id,
    )


def description_to_message(description: SkillDescription) -> msg.SkillDescription:
    return msg.SkillDescription(
        name=description.name,
        description=_as_utf8(description.description),
        effect=description.effect.value,
        revision=description.revision,
        requires=[each.value for each in description.requires],
        **{name: json.dumps(getattr(description, name)) for name in _JSON_FIELDS},
    )


def description_from_message(message: msg.SkillDescription) -> SkillDescription:
    fields = {name: getattr(message, name) for name in SkillDescription.model_fields}
    return SkillDescription(**fields | {name: json.loads(fields[name]) for name in _JSON_FIELDS})


def feedback_to_message(status: Progress | str) -> Any:
    """The feedback for an instruction's progress or a skill's activity, without ``elapsed``."""
    if isinstance(status, str):
        return RunSkill.Feedback(activity=_as_utf8(status))
    counts = {name: getattr(status, name) for name in _PROGRESS_COUNTS}
    return ExecuteInstruction.Feedback(phase=status.phase.value, **counts)


def progress_from_message(message: ExecuteInstruction.Feedback) -> Progress:
    counts = {name: getattr(message, name) for name in _PROGRESS_COUNTS}
    return Progress(phase=Phase(message.phase), elapsed_s=seconds_of(message.elapsed), **counts)


def require_success(response: Any, code: ErrorCode) -> str:
    """The message of a ``Trigger`` or ``SetBool`` response. A failure is raised with ``code``."""
    if not response.success:
        raise EdgeVlaError(code, response.message)
    return str(response.message)


def _as_utf8(text: str) -> str:
    """Replace lone surrogates and NUL, which JSON arguments can hold but ROS strings cannot."""
    return text.encode(errors="replace").decode().replace("\0", "?")
