"""A call's arguments on their way through ROS, as JSON."""

import json
from collections.abc import Mapping
from typing import Any

from edge_vla_common.errors import InputError

MAX_ARGUMENT_CHARACTERS = 8_000_000
"""Room for a picture to search by."""


def arguments_to_json(arguments: Mapping[str, Any] | None) -> str:
    """The same text for the same arguments, or `InputError`."""
    try:
        text = json.dumps(dict(arguments or {}), sort_keys=True, allow_nan=False, default=_as_list)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The arguments cannot be written as JSON: {error}.") from error
    return _within_limit(text)


def arguments_from_json(text: str) -> dict[str, Any]:
    """Raise `InputError` for anything but a JSON object, or nothing."""
    try:
        arguments = json.loads(_within_limit(text).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"The arguments are not JSON: {error}.") from error
    if not isinstance(arguments, dict):
        raise InputError('The arguments must be a JSON object, such as {"thing": "the cube"}.')
    return arguments


def _as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):  # As NumPy's arrays and numbers have.
        raise TypeError(f"a {type(value).__name__} is no JSON value")
    return value.tolist()


def _within_limit(text: str) -> str:
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        raise InputError(
            f"The arguments have {len(text)} characters, and the limit is "
            f"{MAX_ARGUMENT_CHARACTERS}."
        )
    return text
