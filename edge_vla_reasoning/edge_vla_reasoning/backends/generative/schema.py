"""The JSON schema under which a model decodes. It uses only what every grammar engine has."""

from typing import Any

from edge_vla_common.types.plan import TARGET_RELATIONS, Task
from edge_vla_reasoning.backends.generative.reply import Verdict


def pointing_schema(*, relation: bool = True) -> dict[str, Any]:
    point = {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2}
    return _schema("px", point, relation)


def numbered_schema(count: int, *, relation: bool = True) -> dict[str, Any]:
    return _schema("number", {"type": "integer", "enum": list(range(1, count + 1))}, relation)


def record(properties: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object with exactly these properties, in this order."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def choice(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


def _schema(key: str, place: dict[str, Any], relation: bool) -> dict[str, Any]:
    # A name precedes its place, so that the model has said what it looks for before it points.
    name = {"type": "string"}
    thing = {"object": name, f"object_{key}": place}
    link = {"relation": choice(*(each.value for each in TARGET_RELATIONS))} if relation else {}
    target = {**link, "target": name, f"target_{key}": place}
    steps = [
        record({"task": choice(Task.PLACE.value), **thing, **target}),
        record({"task": choice(Task.PICK.value, Task.POINT.value), **thing}),
        record({"task": choice(*(each.value for each in Verdict)), "object": name}),
    ]
    return record({"steps": {"type": "array", "items": {"anyOf": steps}, "minItems": 1}})
