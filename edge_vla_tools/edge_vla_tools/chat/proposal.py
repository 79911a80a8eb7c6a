"""What a planner may reply, as a JSON schema derived from the registry."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edge_vla_agent.skills import Effect, SkillDescription
from edge_vla_reasoning.backends.generative.schema import choice, record
from edge_vla_reasoning.backends.json_reply import BadJsonError, read_json
from edge_vla_tools.chat.turn import Skills

MAX_CALLS = 24

# Lengths, patterns and bounds swell a server's grammar, so they are left to the critic.
_SHAPING = frozenset({"type", "enum", "const", "required", "minItems", "maxItems"})
_NESTING = frozenset({"items", "prefixItems", "anyOf", "additionalProperties"})
_MAX_DEPTH = 8
_CALLS = {
    "type": "array",
    "minItems": 1,
    "maxItems": MAX_CALLS,
    "items": {
        **record({"skill": {"type": "string"}, "arguments": {"type": "object"}}),
        "required": ["skill"],
    },
}
_TEXT = {"type": "string"}
_FORMS: dict[str, Any] = {"calls": _CALLS, "look": _CALLS, "ask": _TEXT, "refuse": _TEXT}


@dataclass(frozen=True)
class PlannedCall:
    """One call that a planner proposes."""

    skill: str
    arguments: Mapping[str, Any]

    def __str__(self) -> str:
        given = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in self.arguments.items())
        return f"{self.skill}({', '.join(given)})"


@dataclass(frozen=True)
class Proposal:
    """A reply. It has no form in which to claim that something is done.

    Attributes:
        form: ``calls`` to run, a ``look`` whose results it wants first, ``ask`` or ``refuse``.
    """

    form: str
    calls: tuple[PlannedCall, ...] = ()
    words: str = ""


def reply_schema(skills: Skills) -> dict[str, Any]:
    """For decoding. It has no references, which some servers cannot follow."""

    def calls(among: list[SkillDescription]) -> dict[str, Any]:
        each = [
            record({"skill": choice(skill.name), "arguments": shape_of(skill.input_schema)})
            for skill in among
        ]
        return {"type": "array", "items": {"anyOf": each}, "minItems": 1}

    forms = {**_FORMS, "calls": calls(list(skills.values()))}
    if reading := [skill for skill in skills.values() if skill.effect is Effect.READS]:
        forms["look"] = calls(reading)
    else:
        del forms["look"]
    return {"anyOf": [record({form: schema}) for form, schema in forms.items()]}


def shape_of(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A schema's types and keys alone, with its definitions written out."""

    def shape(node: Any, depth: int) -> Any:
        if isinstance(node, list):
            return [shape(each, depth) for each in node]
        if not isinstance(node, Mapping):
            return node
        if depth > _MAX_DEPTH:
            return {}
        if "$ref" in node:
            return shape(
                schema.get("$defs", {}).get(node["$ref"].rpartition("/")[2], {}), depth + 1
            )
        kept = {key: value for key, value in node.items() if key in _SHAPING}
        kept |= {key: shape(value, depth + 1) for key, value in node.items() if key in _NESTING}
        if "properties" in node:
            kept["properties"] = {k: shape(v, depth + 1) for k, v in node["properties"].items()}
        return kept

    return dict(shape(schema, 0))


def read_proposal(text: str) -> Proposal:
    """Raise `BadJsonError` for any other form. Skills and arguments are for the critic."""
    reply = read_json(text, {"type": "object"})
    forms = [form for form in _FORMS if reply.get(form)]
    if len(forms) != 1:
        raise BadJsonError(f"it must fill exactly one of {', '.join(_FORMS)}")
    (form,) = forms
    value = read_json(json.dumps({form: reply[form]}), record({form: _FORMS[form]}))[form]
    if isinstance(value, str):
        return Proposal(form, words=value)
    return Proposal(form, tuple(PlannedCall(c["skill"], c.get("arguments", {})) for c in value))
