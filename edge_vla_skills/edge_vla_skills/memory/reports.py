"""The outputs of the memory's skills, and helpers that format them as sentences."""

import json
from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, Field

from edge_vla_agent.skills import Image, Output
from edge_vla_common.types.scene import EntityKind
from edge_vla_skills.memory.operations import Operation, OperationFields

_MAX_QUOTED_CHARACTERS = 200


class Sighting(BaseModel):
    """One thing at one place, over a period. Lengths are metres in the robot's base frame."""

    label: str = Field(description="The model's label for the thing.")
    kind: EntityKind
    position_m: tuple[float, float, float] = Field(description="The centre of its bounding box.")
    size_m: tuple[float, float, float]
    relation: Literal["on", "in"]
    support: str | None = Field(description="What it lay on or in; null for the table.")
    beside: str | None = Field(description="Its nearest neighbour, if one was close.")
    first_seen: datetime
    last_seen: datetime
    gone: datetime | None = Field(description="When its place was first seen without it.")
    trace_id: str = Field(description="The trace that first saw it there, or empty.")

    @property
    def place(self) -> str:
        x, y, _ = self.position_m
        beside = f", next to the {self.beside}" if self.beside else ""
        return f"{self.relation} the {self.support or 'table'}{beside}, at x {x:.2f} m, y {y:.2f} m"


class PastOperation(OperationFields):
    """A goal or a call of a skill."""

    ended: datetime
    duration_s: float

    @classmethod
    def of(cls, operation: Operation) -> "PastOperation":
        duration_s = round(operation.ended_s - operation.started_s, 3)
        return cls(**dict(operation), ended=local_time(operation.ended_s), duration_s=duration_s)

    @property
    def summary(self) -> str:
        """One line with the time, the request and the outcome."""
        instruction = self.instruction or self.arguments.get("instruction")
        request = f"{self.skill} {json.dumps(self.arguments, ensure_ascii=False)}".removesuffix(
            " {}"
        )
        request = _shortened(
            f'"{instruction}"' if instruction and len(self.arguments) < 2 else request
        )
        outcome = self.outcome if self.code == "OK" else f"{self.outcome} ({self.code})"
        ended = time_phrase(self.ended).capitalize()
        return f"{ended}, {request}: {outcome}. {_shortened(self.message)}"


class Recalled(Output):
    """What is remembered of a thing."""

    seen: bool = Field(description="False if no remembered thing matches.")
    sightings: list[Sighting] = Field(default=[], description="The latest first.")
    crop: Image | None = Field(default=None, description="An image from the latest sighting.")


class History(Output):
    """Past operations."""

    counts: dict[str, int] = Field(description="The number of matching operations, by outcome.")
    operations: list[PastOperation] = Field(description="The latest first.")


class Reply(Output):
    """The answer is in the message. The other fields hold the evidence for it."""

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
    unidentified: int = Field(description="Observations that no model has labelled yet.")
    operations: int
    policy_trials: int
    oldest: datetime | None
    gap_until: datetime | None = Field(description="Entries up to this time may be missing.")


class Deleted(Output):
    """The number of deleted entries of each kind."""

    observations: int
    operations: int
    policy_trials: int
    records: int


def local_time(time_s: float) -> datetime:
    return datetime.fromtimestamp(int(time_s)).astimezone()


def time_phrase(moment: datetime) -> str:
    """A time as a phrase, such as "today at 14:05"."""
    days = {0: "today", 1: "yesterday"}
    day = days.get((date.today() - moment.date()).days, f"on {moment:%Y-%m-%d}")
    return f"{day} at {moment:%H:%M}"


def gap_sentence(gap_s: float) -> str:
    """Tell the user that entries up to the Unix time ``gap_s`` may be missing."""
    return f"My memory has a gap, which ended {time_phrase(local_time(gap_s))}."


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_QUOTED_CHARACTERS else f"{text[:_MAX_QUOTED_CHARACTERS]}..."
