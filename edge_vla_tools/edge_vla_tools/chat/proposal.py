"""The reply format of the chat's language model: a JSON schema of the skills, and a parser."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edge_vla_agent.skills import Effect, SkillDescription
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative.schema import choice, record
from edge_vla_reasoning.backends.json_reply import read_json
from edge_vla_tools.chat.turn import Skills

MAX_CALLS = 24

# Lengths, patterns and bounds bloat a server's decoding grammar, so only the critic checks them.
_KEPT_KEYWORDS = frozenset({"type", "enum", "const", "required", "minItems", "maxItems"})
_NESTED_KEYWORDS = frozenset({"items", "prefixItems", "anyOf", "additionalProperties"})
_MAX_DEPTH = 8
_CALLS_SCHEMA = {
    "type": "array",
    "minItems": 1,
    "maxItems": MAX_CALLS,
    "items": {
        **record({"skill": {"type": "string"}, "arguments": {"type": "object"}}),
        "required": ["skill"],
    },
}
_TEXT_SCHEMA = {"type": "string"}
_FORMS: dict[str, Any] = {
    "calls": _CALLS_SCHEMA,
    "look": _CALLS_SCHEMA,
    "ask": _TEXT_SCHEMA,
    "refuse": _TEXT_SCHEMA,
}


@dataclass(frozen=True)
class PlannedCall:
    """One skill call that the model proposes."""

    skill: str
    arguments: Mapping[str, Any]

    def __str__(self) -> str:
        assignments = (
            f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in self.arguments.items()
        )
        return f"{self.skill}({', '.join(assignments)})"


@dataclass(frozen=True)
class Proposal:
    """A parsed reply. No form of reply lets the model claim that something is done."""

    form: str  # "calls" for a plan, "look" for read-only calls to make first, "ask" or "refuse".
    calls: tuple[PlannedCall, ...] = ()
    words: str = ""  # The question, or the reason for refusing.


def reply_schema(skills: Skills) -> dict[str, Any]:
    """The schema for constrained decoding. It has no ``$ref``, which some servers reject."""

    def calls(allowed_skills: list[SkillDescription]) -> dict[str, Any]:
        call_schemas = [
            record(
                {"skill": choice(option.name), "arguments": simplified_schema(option.input_schema)}
            )
            for option in allowed_skills
        ]
        return {"type": "array", "items": {"anyOf": call_schemas}, "minItems": 1}

    forms = {**_FORMS, "calls": calls(list(skills.values()))}
    if read_only_skills := [skill for skill in skills.values() if skill.effect is Effect.READS]:
        forms["look"] = calls(read_only_skills)
    else:
        del forms["look"]
    return {"anyOf": [record({form: schema}) for form, schema in forms.items()]}


def simplified_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A JSON schema reduced to its types and keys, with its references inlined."""

    def simplify(node: Any, depth: int) -> Any:
        if isinstance(node, list):
            return [simplify(each, depth) for each in node]
        if not isinstance(node, Mapping):
            return node
        if depth > _MAX_DEPTH:
            return {}
        if "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            return simplify(schema.get("$defs", {}).get(name, {}), depth + 1)
        kept = {key: value for key, value in node.items() if key in _KEPT_KEYWORDS}
        kept |= {k: simplify(v, depth + 1) for k, v in node.items() if k in _NESTED_KEYWORDS}
        if "properties" in node:
            kept["properties"] = {k: simplify(v, depth + 1) for k, v in node["properties"].items()}
        return kept

    return dict(simplify(schema, 0))


def read_proposal(text: str) -> Proposal:
    """Parse a reply, or raise `UnusableReplyError`. The critic checks its calls later."""
    reply = read_json(text, {"type": "object"})
    forms = [form for form in _FORMS if reply.get(form)]
    if len(forms) != 1:
        raise UnusableReplyError(f"it must fill exactly one of {', '.join(_FORMS)}")
    (form,) = forms
    value = read_json(json.dumps({form: reply[form]}), record({form: _FORMS[form]}))[form]
    if isinstance(value, str):
        return Proposal(form, words=value)
    return Proposal(form, tuple(PlannedCall(c["skill"], c.get("arguments", {})) for c in value))
