"""JSON schemas for constrained decoding. They use only keywords that every engine supports."""

from typing import Any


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
