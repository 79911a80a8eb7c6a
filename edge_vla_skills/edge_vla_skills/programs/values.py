"""Converts values from a sandboxed program to JSON data of bounded size."""

import math
import re
from typing import Any

_MAX_DEPTH = 32
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class TooLargeError(ValueError):
    """A value exceeds the size limit."""


def to_json_value(value: Any, max_characters: int) -> Any:
    """Copy a value as JSON data, with tuples as lists, or raise `ValueError`.

    The size is counted during the copy, because nested references to one list take little memory
    in the sandbox but grow exponentially as text.
    """
    remaining = max_characters

    def copy(each: Any, depth: int) -> Any:
        nonlocal remaining
        remaining -= len(each) + 2 if isinstance(each, str) else 2
        if remaining < 0:
            raise TooLargeError(f"it has over {max_characters} characters")
        if depth > _MAX_DEPTH:
            raise ValueError(f"it is nested over {_MAX_DEPTH} deep")
        if isinstance(each, list | tuple):
            return [copy(item, depth + 1) for item in each]
        if isinstance(each, dict):
            if not all(isinstance(key, str | int) for key in each):
                raise ValueError("a key of a dictionary is neither text nor an integer")
            return {str(copy(key, depth)): copy(item, depth + 1) for key, item in each.items()}
        if isinstance(each, float) and not math.isfinite(each):
            raise ValueError(f"it holds the number {each}")
        if isinstance(each, int) and each.bit_length() > 63:
            raise ValueError("it holds an integer of over 63 bits")
        if isinstance(each, str) and _SURROGATE.search(each):
            raise ValueError("it holds bytes that are not text")
        if each is None or isinstance(each, str | int | float):
            return each
        raise ValueError("it holds more than text, numbers, booleans, None, lists and dictionaries")

    return copy(value, 0)
