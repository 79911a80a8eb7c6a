"""Turns pydantic's validation errors into plain messages for the author of a file or request."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

_MAX_PROBLEMS = 5
# Maps a regex for pydantic's error type to the words after "must". The first match is used.
_REQUIREMENTS = {
    "int_.*": "be a whole number",
    "(float|decimal)_(type|parsing)": "be a number",
    "finite_number": "be a finite number",
    "bool_.*": "be true or false",
    "greater_than": "be over {gt:g}",
    "greater_than_equal": "be {ge:g} or more",
    "less_than": "be under {lt:g}",
    "less_than_equal": "be {le:g} or less",
    "multiple_of": "be a multiple of {multiple_of:g}",
    "string_too_short": "have at least {min_length} character(s)",
    "string_too_long": "have at most {max_length} characters",
    "string_pattern_mismatch": "have the form {pattern}",
    "(string|bytes)_(type|unicode)": "be text",
    "too_short": "have at least {min_length} value(s)",
    "too_long": "have at most {max_length} value(s)",
    "enum|literal_error": "be {expected}",
    "union_tag_invalid": "be one of the kinds {expected_tags}",
    "(list|tuple|set|frozen_set|iterable)_type": "be a list",
    "(dict|mapping|model|model_attributes|dataclass)_type": "be keys with values",
    "path_type": "be the path of a file",
    "(date|time).*": "be a date or a time, as in 2025-01-31T12:00",
    "json_.*": "be JSON",
    "none_required": "be empty",
    "missing.*": "be given",
    "extra_forbidden|unexpected_keyword_argument|invalid_key": "be left out: it is no known key",
}
# In an error's location, pydantic also names the member of a union that it was trying.
_UNION_MEMBER = re.compile(r"str|int|float|bool|none|list|dict|constrained-\w+|[A-Z]\w*|.*\[.*\]")


def describe_problems(error: ValidationError, data: Any = None) -> str:
    """Name the first few wrong values in ``data``, and say what each must be."""
    details_by_path: dict[str, list[Mapping[str, Any]]] = {}
    for detail in error.errors():
        details_by_path.setdefault(_value_path(detail, data), []).append(detail)
    problems = []
    for path, details in details_by_path.items():
        # Report only the innermost path. A wrong item also causes errors on its parent list.
        if not any(other.startswith((f"{path}.", f"{path}[")) for other in details_by_path):
            problems.append(_describe(path, details))
        if len(problems) == _MAX_PROBLEMS:
            break
    return "; ".join(problems)


def _describe(path: str, details: list[Mapping[str, Any]]) -> str:
    validator_errors = [
        each for each in details if each["type"] in ("value_error", "assertion_error")
    ]
    if validator_errors:
        problem = validator_errors[0]["msg"].partition(", ")[2]  # Drops "Value error, ".
    else:
        problem = "must " + ", or ".join(dict.fromkeys(map(_requirement, details)))
    if not isinstance(value := details[0]["input"], dict):
        shown = reprlib.repr(value) if isinstance(value, list | tuple) else repr(value)
        problem += f" (got {'nothing' if value is None else shown:.60})"
    return f"{path}: {problem}" if path else problem


def _requirement(detail: Mapping[str, Any]) -> str:
    if _is_short_list(detail):
        return "have more values"
    for pattern, template in _REQUIREMENTS.items():
        if re.fullmatch(pattern, detail["type"]):
            try:
                return template.format_map(detail.get("ctx", {}))
            except (TypeError, ValueError):  # A plug-in's bound need not be a number.
                break
    return "have another value"


def _is_short_list(detail: Mapping[str, Any]) -> bool:
    return bool(detail["type"] == "missing" and isinstance(detail["loc"][-1], int))


def _value_path(detail: Mapping[str, Any], data: Any) -> str:
    """The path to a value, as in ``objects[2].size``."""
    path = ""
    for part in detail["loc"][: -1 if _is_short_list(detail) else None]:
        if isinstance(part, int):
            path += f"[{part}]"
            data = data[part] if isinstance(data, list | tuple) and 0 <= part < len(data) else None
        elif (isinstance(data, dict) and part in data) or not _UNION_MEMBER.fullmatch(part):
            path += f".{part}"
            data = data.get(part) if isinstance(data, dict) else None
    return path.lstrip(".")
