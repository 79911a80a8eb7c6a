"""Finds the images in a skill's JSON output, which chat saves as files and MCP sends as blocks."""

from collections.abc import Callable
from typing import Any


def replace_images(value: Any, replacement: Callable[[dict[str, str]], Any]) -> Any:
    """Copy a JSON value, replacing each image: an object of ``mime_type`` and base64 ``data``."""
    if isinstance(value, list):
        return [replace_images(each, replacement) for each in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"mime_type", "data"} and str(value["mime_type"]).startswith("image/"):
        return replacement(value)
    return {key: replace_images(each, replacement) for key, each in value.items()}
