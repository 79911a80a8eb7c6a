"""`Request`: what a user's words ask of the robot, other than a task or a look at the scene."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import Enum
from functools import cache
from math import inf
from typing import Literal

from pydantic import TypeAdapter

from edge_vla_common.types.description import Description


class Recalls(str, Enum):
    """What a question about the past wants to know."""

    SIGHTING = "sighting"  # Where and when one thing was seen.
    EARLIER_PLACE = "earlier place"
    THINGS = "things"  # Everything that was seen.
    OPERATIONS = "operations"
    LAST_OPERATION = "last operation"
    STATUS = "status"  # How much the memory holds.


@dataclass(frozen=True)
class Period:
    """A span of local time: "yesterday" is ``Period("yesterday", "midnight", -24, 0)``.

    Attributes:
        words: As the user gave them.
        origin: The present, or the start of today or of this week.
        since_h, until_h: Hours from the origin. With no end, the span lasts until the present.
    """

    words: str
    origin: Literal["now", "midnight", "monday"]
    since_h: float
    until_h: float | None = None

    def span_s(self, now: datetime) -> tuple[float, float]:
        """The start and the end, in seconds since the Unix epoch."""
        midnight = datetime.combine(now.date(), time(), now.tzinfo)
        monday = midnight - timedelta(days=now.weekday())
        origin = {"now": now, "midnight": midnight, "monday": monday}[self.origin]

        def moment_s(hours: float) -> float:
            return (origin + timedelta(hours=hours)).timestamp()

        return moment_s(self.since_h), inf if self.until_h is None else moment_s(self.until_h)


@dataclass(frozen=True)
class MemoryQuery:
    """A question that the memory can answer.

    Attributes:
        thing: The user's words for the thing that is asked about. Empty for a pronoun.
        outcomes: Only goals and skill calls with these outcomes are meant. Empty for all.
        may_mean_now: The words can also ask about the present scene, as "where is the cup?" does.
    """

    recalls: Recalls
    thing: str = ""
    outcomes: tuple[str, ...] = ()
    period: Period | None = None
    may_mean_now: bool = False


@dataclass(frozen=True)
class PutBack:
    """An order to return ``thing``, the thing moved last, or all that the last task moved."""

    thing: str | None = None
    everything: bool = False


@dataclass(frozen=True)
class Lesson:
    """Words that give a thing a name, or take the name away.

    Attributes:
        name: As the user spelt it, without its article.
        thing: The user's words for the thing. Empty for "this".
        action: "teach" adds a view if the thing looks like what the name means so far. "add" adds
            one in any case, and "replace" drops the earlier views.
        refusal: Why the name cannot be taught, as a sentence for the user. Empty if it can.
        is_tentative: The words may mean something else, as "this is a test" and "forget the mug"
            may. The user is asked first.
    """

    name: str
    thing: str = ""
    action: Literal["teach", "add", "replace", "forget"] = "teach"
    refusal: str = ""
    is_tentative: bool = False


@dataclass(frozen=True, kw_only=True)
class Request:
    """Every meaning that the words can have. The default is an instruction, or unknown words.

    Attributes:
        agrees: What they answer to a yes-or-no question.
        is_stop: They only tell the robot to stop.
        objects: They hold a word that calls something off, such as "wait", "no" or "stop".
        is_question: They have the form of a question, and are no polite order.
        skill_names: The skills that they could call with no arguments, the likeliest first.
        place_name: The taught place that they could send the arm to, in lower case.
        description: Their meaning as a noun phrase.
    """

    agrees: bool | None = None
    is_stop: bool = False
    objects: bool = False
    is_question: bool = False
    put_back: PutBack | None = None
    lesson: Lesson | None = None
    memory_query: MemoryQuery | None = None
    skill_names: tuple[str, ...] = ()
    place_name: str = ""
    description: Description | None = None

    def to_json(self) -> str:
        return _adapter().dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    def from_json(text: str) -> "Request":
        return _adapter().validate_json(text)


@cache
def _adapter() -> TypeAdapter[Request]:
    return TypeAdapter(Request)
