"""Converts skills to MCP tools, and skill results to MCP results."""

import json
from typing import Any

from mcp import types

from edge_vla_agent.skills import CallResult, Effect, SkillDescription
from edge_vla_common.types.result import Effects, Outcome
from edge_vla_tools.output import replace_images

OPTIONS: dict[str, dict[str, Any]] = {
    "dry_run": {
        "type": "boolean",
        "default": False,
        "description": "Check as much as can be checked, but move and store nothing.",
    },
    "request_key": {
        "type": "string",
        "default": "",
        "description": "Any text that is new for each request. A call that repeats it gets the "
        "first one's result, and has no effect.",
    },
}
"""The extra arguments of every tool that moves or stores, as JSON schemas."""

_TEXT_SCHEMA = {"type": "string"}
# The output of a failed call may list only what the call has moved.
_FAILURE_OUTPUT_SCHEMA = {"type": "object", "propertyNames": {"enum": list(Effects().to_json())}}


def options_of(skill: SkillDescription) -> list[str]:
    """The `OPTIONS` that a skill's tool takes. A skill argument of the same name wins."""
    skill_arguments = skill.input_schema.get("properties", {})
    return [name for name in OPTIONS if skill.effect.changes_things and name not in skill_arguments]


def tool_of(skill: SkillDescription) -> types.Tool:
    properties = skill.input_schema.get("properties", {})
    options = {name: OPTIONS[name] for name in options_of(skill)}
    example = f" Example: {json.dumps(skill.example)}" if skill.example else ""
    return types.Tool(
        name=skill.name,
        description=skill.description + example,
        input_schema=skill.input_schema | {"properties": properties | options},
        output_schema=_result_schema(skill.output_schema),
        annotations=types.ToolAnnotations(
            read_only_hint=skill.effect is Effect.READS,
            destructive_hint=skill.effect.changes_things,
            open_world_hint=False,
        ),
    )


def result_of(result: CallResult) -> types.CallToolResult:
    """Convert a result. Images become image blocks, and their ``data`` is empty in the JSON."""
    images: list[types.ImageContent] = []

    def to_block(image: dict[str, str]) -> dict[str, str]:
        images.append(types.ImageContent(data=image["data"], mime_type=image["mime_type"]))
        return image | {"data": ""}

    structured = replace_images(result.to_json(), to_block)
    return types.CallToolResult(
        content=[types.TextContent(text=json.dumps(structured)), *images],
        structured_content=structured,
        is_error=not result.ok,
    )


def _result_schema(output_schema: dict[str, Any]) -> dict[str, Any]:
    output = dict(output_schema)
    definitions = {"$defs": output.pop("$defs")} if "$defs" in output else {}
    properties = {
        "skill": _TEXT_SCHEMA,
        "outcome": {"enum": [each.value for each in Outcome]},
        "code": _TEXT_SCHEMA,
        "message": _TEXT_SCHEMA,
        "output": {"anyOf": [output, _FAILURE_OUTPUT_SCHEMA]},
        "call_id": _TEXT_SCHEMA,
        "trace_id": _TEXT_SCHEMA,
    }
    return {"type": "object", "properties": properties, "required": [*properties], **definitions}
