"""What the memory tells: the outputs of its skills, and the sentences in them."""

import json
from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from edge_vla_agent.skills.spec import Image, Output
from edge_vla_common.types.scene import EntityKind
from edge_vla_skills.memory.operations import Operation

_MAX_QUOTED_CHARACTERS = 200


class Sighting(BaseModel):
    """One thing's stay in one place. Metres, in the base frame."""

    label: str = Field(description="What the model takes it for.")
    kind: EntityKind
    position_m: tuple[float, float, float] = Field(description="Its centre.")
    size_m: tuple[float, float, float]
    relation: Literal["on", "in"]
    support: str | None = Field(description="What it lay on or in; null for the table.")
    beside: str | None = Field(description="Its nearest neighbour, if one was close.")
    first_seen: datetime
    last_seen: datetime
    gone: datetime | None = Field(description="When its place was first seen without it.")
    trace_id: str = Field(description="Of the operation that first saw it there, if one did.")

    @property
    def place(self) -> str:
        x, y, _ = self.position_m
        beside = f", next to the {self.beside}" if self.beside else ""
        return f"{self.relation} the {self.support or 'table'}{beside}, at x {x:.2f} m, y {y:.2f} m"


class PastOperation(BaseModel):
    """A goal or a call of a skill."""

    id: str = Field(description="`edge-vla explain ID` tells more, while its record is kept.")
    trace_id: str
    parent_id: str = Field(description="The call that made this one; empty for a caller's own.")
    skill: str
    instruction: str
    arguments: dict[str, Any]
    dry_run: bool
    outcome: str
    code: str
    message: str
    ended: datetime
    duration_s: float

    @classmethod
    def of(cls, operation: Operation) -> "PastOperation":
        duration_s = round(operation.ended_s - operation.started_s, 3)
        return cls(**vars(operation), ended=local(operation.ended_s), duration_s=duration_s)

    @property
    def line(self) -> str:
        words = self.instruction or self.arguments.get("instruction")
        asked = f"{self.skill} {json.dumps(self.arguments, ensure_ascii=False)}".removesuffix(" {}")
        asked = _shortened(f'"{words}"' if words and len(self.arguments) < 2 else asked)
        ending = self.outcome if self.code == "OK" else f"{self.outcome} ({self.code})"
        return f"{when(self.ended).capitalize()}, {asked}: {ending}. {_shortened(self.message)}"


class Recalled(Output):
    """What is remembered of a thing."""

    seen: bool = Field(description="False if nothing that is remembered fits.")
    sightings: list[Sighting] = Field(default=[], description="The latest first.")
    crop: Image | None = Field(default=None, description="The thing in the first sighting.")


class History(Output):
    """Past operations."""

    counts: dict[str, int] = Field(description="Of all that fit, by outcome.")
    operations: list[PastOperation] = Field(description="The latest first.")


class Reply(Output):
    """The message is the answer, and the rest its grounds."""

    seen: bool | None = Field(default=None, description="Null unless a thing was asked about.")
    sightings: list[Sighting] = Field(default=[])
    operations: list[PastOperation] = Field(default=[])
    crop: Image | None = None


class Status(Output):
    """How much is remembered."""

    file: str
    format: int
    size_mb: float
    max_size_mb: float | None
    things: int
    observations: int
    unidentified: int = Field(description="Observations that no model has looked at yet.")
    operations: int
    policy_trials: int
    oldest: datetime | None


class Deleted(Output):
    """What was forgotten."""

    observations: int
    operations: int
    policy_trials: int
    records: int


def local(time_s: float) -> datetime:
    return datetime.fromtimestamp(int(time_s)).astimezone()


def when(moment: datetime) -> str:
    """As in "today at 14:05"."""
    days = {0: "today", 1: "yesterday"}
    day = days.get((date.today() - moment.date()).days, f"on {moment:%Y-%m-%d}")
    return f"{day} at {moment:%H:%M}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_QUOTED_CHARACTERS else f"{text[:_MAX_QUOTED_CHARACTERS]}..."
