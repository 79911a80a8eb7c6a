"""JSON schemas for constrained decoding. They use only keywords that every engine supports."""

from typing import Any

from edge_vla_common.types.plan import TARGET_RELATIONS, Task
from edge_vla_reasoning.backends.generative.reply import Verdict


def pointing_schema(*, relation: bool = True) -> dict[str, Any]:
    """The schema of steps that locate entities by points. ``relation`` adds that key to PLACE."""
    point = {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2}
    return _schema("px", point, relation)


def numbered_schema(count: int, *, relation: bool = True) -> dict[str, Any]:
    """The schema of steps that locate entities by tags, numbered from 1 to ``count``."""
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
    """The schema of a string with one of these values."""
    return {"type": "string", "enum": list(values)}


def _schema(key: str, place: dict[str, Any], relation: bool) -> dict[str, Any]:
    # Put the name before the location, so that the model says what it seeks before it points.
    name = {"type": "string"}
    thing = {"object": name, f"object_{key}": place}
    relation_property = (
        {"relation": choice(*(each.value for each in TARGET_RELATIONS))} if relation else {}
    )
    target = {**relation_property, "target": name, f"target_{key}": place}
    steps = [
        record({"task": choice(Task.PLACE.value), **thing, **target}),
        record({"task": choice(Task.PICK.value, Task.POINT.value), **thing}),
        record({"task": choice(*(each.value for each in Verdict)), "object": name}),
    ]
    return record({"steps": {"type": "array", "items": {"anyOf": steps}, "minItems": 1}})
