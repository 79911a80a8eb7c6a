"""Parses a model's reply as JSON and validates it, since not every engine enforces the schema."""

import json
import re
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from edge_vla_reasoning.backends.engines.engine import UnusableReplyError


def read_json(text: str, schema: Mapping[str, Any]) -> Any:
    """The one JSON object in the text. Prose and a Markdown fence may surround it."""
    start = text.find("{")
    if start < 0:
        raise UnusableReplyError("it holds no JSON object")
    try:
        value, end = DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        raise UnusableReplyError("its JSON is broken or cut off") from None
    if re.search(r"[{}]", text[end:]):
        raise UnusableReplyError("it holds more than one JSON object")
    if error := best_match(Draft202012Validator(schema).iter_errors(value)):
        raise UnusableReplyError(
            f"at {error.json_path}, {error.message!a:.200}".replace("\\'", "'")
        )
    return value


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not valid JSON")


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise UnusableReplyError(f"it repeats the key {key!a:.40}")
        values[key] = value
    return values


DECODER = json.JSONDecoder(parse_constant=_refuse, object_pairs_hook=_refuse_repeated_keys)
