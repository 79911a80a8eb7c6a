"""Parses a vision-language model's reply to an instruction.

Models vary in how they write keys and numbers, and that is tolerated. A reply that is broken or
incomplete is rejected, and never repaired by a guess.
"""

import json
import re
from enum import Enum
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from edge_vla_common.types.plan import Relation, Task
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError, one_line

MAX_REPLY_CHARACTERS = 20_000
MAX_STEPS = 50

_NAME_CHARACTERS = 80
_PLACE_KEYS = ("px", "point_2d", "bbox_2d", "point", "bbox")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DENIAL = re.compile(r"\b(no|not|none|nothing|cannot|unable|absent)\b|n['\u2019]t\b", re.IGNORECASE)


class Verdict(str, Enum):
    """The reason that a model gives, in place of a task, for why there is nothing to do."""

    ABSENT = "ABSENT"
    AMBIGUOUS = "AMBIGUOUS"
    UNSUPPORTED = "UNSUPPORTED"


class _ReplyModel(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Mention(_ReplyModel):
    """An object or a target in a reply. ``place`` is a point or a box, and ``number`` a tag."""

    name: str = ""
    place: tuple[float, float] | tuple[float, float, float, float] | None = None
    number: int | None = None

    @field_validator("name", mode="before")
    @classmethod
    def _tidy_name(cls, name: Any) -> str:
        return one_line(name, _NAME_CHARACTERS) if isinstance(name, str) else ""

    @field_validator("place", mode="before")
    @classmethod
    def _read_numbers(cls, place: Any) -> Any:
        """Also accept ["120", "300"] and ["120, 300"], which Qwen sometimes writes."""
        if place is None or place == []:
            return None
        if isinstance(place, list) and len(place) == 1:
            place = place[0]
        if isinstance(place, str):
            place = re.split(r"\s*,\s*|\s+", place.strip(" ()[]"))
        if not isinstance(place, list) or len(place) not in (2, 4):
            raise ValueError("is not two or four numbers")
        return [_as_number(value) for value in place]

    @field_validator("number", mode="before")
    @classmethod
    def _read_number(cls, number: Any) -> Any:
        return None if number is None else _as_number(number)

    @property
    def located(self) -> bool:
        return self.place is not None or self.number is not None


class Move(_ReplyModel):
    """One item of a reply. With no task, it is a bare detection in Qwen's native format."""

    task: Task | Verdict | None = None
    relation: Relation | None = None
    thing: Mention
    target: Mention

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, item: dict[str, Any]) -> dict[str, Any]:
        task, relation = item.get("task"), item.get("relation")
        if isinstance(relation, str):
            relation = re.sub(r"[\s-]+", "_", relation.strip().lower()) or None
        return {
            "task": task.strip().upper() if isinstance(task, str) else task,
            "relation": relation,
            "thing": _mention(item, "object", bare=item),
            "target": _mention(item, "target", bare={}),
        }


def parse_reply(text: str) -> tuple[Move, ...]:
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
        value, end = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys).raw_decode(
            text, opening.start()
        )
    except (ValueError, RecursionError):
        raise UnusableReplyError("its JSON is broken or cut off") from None
    if re.search(r'[{}]|^\s*[,\]]|"\s*:|^\s*\[|```json', text[end:]):
        raise UnusableReplyError("it holds more than one JSON value")
    top_level_values = value if isinstance(value, list) else [value]
    items = [item for whole in top_level_values for item in _steps_of(whole)]
    if not all(isinstance(item, dict) for item in items):
        raise UnusableReplyError("its steps are not JSON objects")
    if len(items) > MAX_STEPS:
        raise UnusableReplyError(f"it has over {MAX_STEPS} steps")
    try:
        return tuple(Move.model_validate(item) for item in items)
    except ValidationError as error:
        first = error.errors()[0]
        field = "position" if first["loc"][:1] in (("thing",), ("target",)) else "step"
        field = str(first["loc"][0]) if first["loc"][:1] in (("task",), ("relation",)) else field
        raise UnusableReplyError(f"its {field} {first['input']!a:.60} is not valid") from None


def _without_code_fence(text: str) -> str:
    """The contents of the only Markdown code block, since prose around it may have brackets."""
    parts = text.split("```")
    if len(parts) == 3 and re.search(r"[{\[]", parts[1]):
        before, inside, after = parts
        if not re.search(r'\{\s*"', before + after):
            return inside
    return text


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise UnusableReplyError(f"it repeats the key {key!a:.40}")
        values[key] = value
    return values


def _steps_of(value: Any) -> list[Any]:
    if not isinstance(value, dict) or "steps" not in value:
        return [value]
    if not isinstance(value["steps"], list) or "task" in value:
        raise UnusableReplyError("its steps are not one list")
    return value["steps"]


def _mention(item: dict[str, Any], role: str, bare: dict[str, Any]) -> dict[str, Any]:
    """Collect the name and location of the object or the target, under any key that models use.

    Examples are ``object_px``, ``object: {point_2d: ...}``, and ``bbox_2d`` in ``bare``.
    """
    name, place = item.get(role), item.get(f"{role}_px")
    inner = next((each for each in (place, name) if isinstance(each, dict)), bare)
    places = [item.get(f"{role}_{key}") for key in _PLACE_KEYS]
    places += [inner.get(key) for key in _PLACE_KEYS]
    places.append(name if isinstance(name, list) else None)
    if inner is not bare and inner.keys() == {"x", "y"}:
        places.append([inner["x"], inner["y"]])
    names = (name, item.get(f"{role}_name"), inner.get("label"), inner.get("name"))
    return {
        "name": next((each for each in names if isinstance(each, str)), ""),
        "place": next((p for p in places if p is not None and not isinstance(p, dict)), None),
        "number": item.get(f"{role}_number"),
    }


def _as_number(value: Any) -> float:
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    if not (is_number or (isinstance(value, str) and _NUMBER.fullmatch(value.strip()))):
        raise ValueError("is not a number")
    try:
        return float(value)
    except OverflowError:
        raise ValueError("is too large") from None
