"""Encodes and decodes a skill call's arguments as JSON, for the ``RunSkill`` action."""

import json
from collections.abc import Mapping
from typing import Any

from edge_vla_common.errors import InputError

MAX_ARGUMENT_CHARACTERS = 8_000_000
"""Large enough for an argument that holds a base64-encoded picture."""


def arguments_to_json(arguments: Mapping[str, Any] | None) -> str:
    """Encode canonically, so that equal arguments give equal text, or raise `InputError`."""
    try:
        text = json.dumps(dict(arguments or {}), sort_keys=True, allow_nan=False, default=_as_list)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The arguments cannot be written as JSON: {error}.") from error
    return _within_limit(text)


def arguments_from_json(text: str) -> dict[str, Any]:
    """Decode a JSON object, or raise `InputError`. Empty text means no arguments."""
    try:
        arguments = json.loads(_within_limit(text).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"The arguments are not JSON: {error}.") from error
    if not isinstance(arguments, dict):
        raise InputError('The arguments must be a JSON object, such as {"thing": "the cube"}.')
    return arguments


def _as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):  # NumPy's arrays and scalars have this method.
        raise TypeError(f"a {type(value).__name__} is not a JSON value")
    return value.tolist()


def _within_limit(text: str) -> str:
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        raise InputError(
            f"The arguments have {len(text)} characters, and the limit is "
            f"{MAX_ARGUMENT_CHARACTERS}."
        )
    return text
