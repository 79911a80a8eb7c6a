"""Parses a vision-language model's reply when it is asked to point at things.

Models vary in how they write keys and numbers, and that is tolerated. A reply that is broken or
incomplete is rejected, and never repaired by a guess.
"""

import re
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from edge_vla_reasoning.backends.engines.engine import UnusableReplyError, one_line
from edge_vla_reasoning.backends.json_reply import DECODER

MAX_REPLY_CHARACTERS = 20_000
MAX_DETECTIONS = 50

_NAME_CHARACTERS = 80
_PLACE_KEYS = ("point_2d", "bbox_2d", "point", "bbox")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DENIAL = re.compile(r"\b(no|not|none|nothing|cannot|unable|absent)\b|n['\u2019]t\b", re.IGNORECASE)


class Detection(BaseModel):
    """A thing that the model found. ``place`` is a point or a box, in the model's coordinates."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    place: tuple[float, float] | tuple[float, float, float, float]

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, item: dict[str, Any]) -> dict[str, Any]:
        """Take the name and the place from any of the keys that models use."""
        place = next((item[key] for key in _PLACE_KEYS if key in item), item)
        if isinstance(place, dict):
            place = [place.get("x"), place.get("y")]
        return {"name": item.get("label", item.get("name")), "place": place}

    @field_validator("name", mode="before")
    @classmethod
    def _tidy_name(cls, name: Any) -> str:
        return one_line(name, _NAME_CHARACTERS) if isinstance(name, str) else ""

    @field_validator("place", mode="before")
    @classmethod
    def _read_numbers(cls, place: Any) -> Any:
        """Also accept ["120", "300"] and ["120, 300"], which Qwen sometimes writes."""
        if isinstance(place, list) and len(place) == 1:
            place = place[0]
        if isinstance(place, str):
            place = re.split(r"\s*,\s*|\s+", place.strip(" ()[]"))
        if not isinstance(place, list) or len(place) not in (2, 4):
            raise ValueError("is not two or four numbers")
        return [_as_number(value) for value in place]


def parse_detections(text: str) -> tuple[Detection, ...]:
    """The reply's items. There are none if the model says, in JSON or prose, that it found nothing.

    Raises:
        UnusableReplyError: For any other reply that is not one complete JSON value of a known form.
    """
    if len(text) > MAX_REPLY_CHARACTERS:
        raise UnusableReplyError(f"it is over {MAX_REPLY_CHARACTERS} characters long")
    text = _without_code_fence(text)
    opening = re.search(r"[{\[]", text)
    if opening is None:
        if _DENIAL.search(text):
            return ()
        raise UnusableReplyError("it holds no JSON" if text.strip() else "it is empty")
    try:
        # Decode from the first bracket only. A later one may start a fragment of a broken reply.
        value, end = DECODER.raw_decode(text, opening.start())
    except (ValueError, RecursionError):
        raise UnusableReplyError("its JSON is broken or cut off") from None
    if re.search(r'[{}]|^\s*[,\]]|"\s*:|^\s*\[|```json', text[end:]):
        raise UnusableReplyError("it holds more than one JSON value")
    listed = value.get("things", value) if isinstance(value, dict) else value
    items = listed if isinstance(listed, list) else [listed]
    if not all(isinstance(item, dict) for item in items):
        raise UnusableReplyError("its things are not JSON objects")
    if len(items) > MAX_DETECTIONS:
        raise UnusableReplyError(f"it has over {MAX_DETECTIONS} things")
    try:
        return tuple(map(Detection.model_validate, items))
    except ValidationError as error:
        given = error.errors()[0]["input"]
        raise UnusableReplyError(f"its position {given!a:.60} is not valid") from None


def _without_code_fence(text: str) -> str:
    """The contents of the only Markdown code block, since prose around it may have brackets."""
    parts = text.split("```")
    if len(parts) == 3 and re.search(r"[{\[]", parts[1]):
        before, inside, after = parts
        if not re.search(r'\{\s*"', before + after):
            return inside
    return text


def _as_number(value: Any) -> float:
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    if not (is_number or (isinstance(value, str) and _NUMBER.fullmatch(value.strip()))):
        raise ValueError("is not a number")
    try:
        return float(value)
    except OverflowError:
        raise ValueError("is too large") from None
