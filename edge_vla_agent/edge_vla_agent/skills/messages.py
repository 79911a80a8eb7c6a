"""Conversions between the skill types and their ROS messages, for the node and the client."""

import json
from typing import Any

from edge_vla_agent.skills.result import CallResult
from edge_vla_agent.skills.spec import Effect, SkillDescription
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import Outcome
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import RunSkill


def call_result_to_message(result: CallResult) -> RunSkill.Result:
    return RunSkill.Result(
        skill=_as_utf8(result.skill),
        outcome=result.outcome.value,
        code=int(result.code),
        code_name=result.code.name,
        message=_as_utf8(result.message),
        output=json.dumps(result.output) if result.output else "",
        call_id=result.call_id,
        trace_id=result.trace_id,
    )


def call_result_from_message(message: RunSkill.Result) -> CallResult:
    return CallResult(
        skill=message.skill,
        outcome=Outcome(message.outcome),
        # The agent may be of a later release.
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
        input_schema=json.dumps(description.input_schema),
        output_schema=json.dumps(description.output_schema),
        example=json.dumps(description.example),
        revision=description.revision,
        requires=[each.value for each in description.requires],
    )


def description_from_message(message: Any) -> SkillDescription:
    return SkillDescription(
        name=message.name,
        description=message.description,
        effect=Effect(message.effect),
        input_schema=json.loads(message.input_schema),
        output_schema=json.loads(message.output_schema),
        example=json.loads(message.example),
        revision=message.revision,
        requires=tuple(message.requires),
    )


def activity_to_message(activity: str) -> RunSkill.Feedback:
    return RunSkill.Feedback(activity=_as_utf8(activity))


def _as_utf8(text: str) -> str:
    """Replace lone surrogates and NUL, which JSON arguments can hold but ROS strings cannot."""
    return text.encode(errors="replace").decode().replace("\0", "?")
