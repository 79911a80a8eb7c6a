"""`TaskSpec`: what an instruction asks for, as typed data that refers to no scene.

An interpreter writes it, and the reasoning node grounds it in a scene and plans the steps. It
converts to and from JSON, and has a JSON schema, so that a language model can write one too.
"""

from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeAlias, get_args

from pydantic import (
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
)

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.problems import describe_problems
from edge_vla_common.types.plan import Task

_NUMBER_PATTERN = r"^-?[0-9]+(\.[0-9]+|/[1-9][0-9]*)?$"
_NUMBER_TEXT = TypeAdapter(Annotated[str, Field(pattern=_NUMBER_PATTERN, max_length=100)])

Number: TypeAlias = Annotated[
    Fraction,
    PlainValidator(lambda text: Fraction(_NUMBER_TEXT.validate_python(text))),
    PlainSerializer(str),
    WithJsonSchema({"type": "string", "pattern": _NUMBER_PATTERN}),
]
"""An exact number. In JSON it is a string, such as "4", "2.5" or "1/3"."""

Colour: TypeAlias = Literal[
    "red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink", "brown", "black", "grey",
    "white",
]  # fmt: skip
Form: TypeAlias = Literal["", "cube", "block", "box", "ball", "cylinder", "can", "container"]
"""A shape that depth can measure, or "" for none."""

SizeOrder: TypeAlias = Literal["least", "most", "shortest", "tallest"]
"""Here "least" and "most" rank by volume, or by value among objects that show numbers."""
PositionOrder: TypeAlias = Literal["left", "right", "top", "bottom", "middle", "inner", "outer"]
"""Sides are those of the main camera's image. "inner" is nearest the robot, "outer" farthest."""

AnchorRelation: TypeAlias = Literal[
    "on", "in", "from", "under", "above", "below", "near", "left_of", "right_of", "between",
    "nearest", "farthest", "coloured_like",
]  # fmt: skip
"""Where an object is relative to a landmark.

"from" means on or in the landmark, and "under" means supporting it. "above" and "below" mean either
stacked, or higher and lower in the image. "coloured_like" means having the landmark's main colour.
"""

Placement: TypeAlias = Literal[
    "", "to", "on", "above", "in", "near", "left_of", "right_of", "place_of", "table", "away",
    "aside",
]  # fmt: skip
"""Where an object is to be put, or "" if it is only picked up or pointed at.

"to" is on or in the target, whichever suits it. "place_of" is where the target stood before this
instruction moved it. Three have no target: "table" is the bare table, "away" is another part of
the table, and "aside" is anywhere off the object's current support.
"""

_WITHOUT_TARGET = ("", "table", "away", "aside")


@dataclass(frozen=True)
class Ranking:
    """A position in an ordering, counted from 1: "second largest" is ``Ranking("most", 2)``."""

    order: SizeOrder | PositionOrder
    place: int = 1


@dataclass(frozen=True)
class NumberTest:
    """A condition on the number that a thing shows, such as "even" or "greater than five"."""

    test: Literal[
        "even", "odd", "prime", "1 digit", "2 digits", "3 digits", ">", "<", "=", "multiple",
        "nearest",
    ]  # fmt: skip
    operand: Number = Fraction(0)


@dataclass(frozen=True)
class Anchor:
    """A relation to a landmark that identifies a thing, such as "next to the cup".

    Only "between" has a second landmark.
    """

    relation: AnchorRelation
    landmark: "Description"
    second_landmark: "Description | None" = None

    def __post_init__(self) -> None:
        if (self.relation == "between") != (self.second_landmark is not None):
            raise ValueError("an anchor has two landmarks if, and only if, it is 'between'")


@dataclass(frozen=True, kw_only=True)
class Description:
    """A referring expression, such as "the red cube". A match satisfies every field that is set.

    Attributes:
        text: The user's words, without the article and the anchors. Messages quote them.
        name: The lower-case words that a recognition model has to judge. They include the noun
            for the form, but no colours.
        clues: The words of a clause that only hints at the thing, as in "what a rabbit eats".
        has_clause: The name continues after its noun, as in "girl with a scarf".
        colours: The thing has all of these. With ``several``, each thing has one of them.
        form: The shape that the name mentions.
        only_form: The name is just the noun for the form, so depth alone can decide.
        is_card: The thing is called a card or a picture, so it is flat.
        is_raised: The thing is called an object as opposed to a card, so it is not flat.
        is_written: The name is printed on the thing, not pictured.
        carrier: What a written name is printed on: the can in "the can that says cola".
        is_number: The thing shows some number.
        number: The number that it shows, with any arithmetic evaluated.
        letter: The letter that it shows, in lower case. Of several letters, it shows any one.
        number_tests: Conditions on the number that it shows.
        rankings: Its position by size or location among the other matches.
        ordinal: Its position among the options of the last question, from 1. The last is -1.
        anchors: Its relations to landmarks.
        excluded: What it is not.
        any_will_do: Any one of several matches may be taken without asking.
        several: Every match is meant.
        may_be_plural: The name could be a plural. Several matches are allowed, but not required.
        count: How many matches are meant, or 0 if the words do not say.
        matching: This target has the colour of the thing that is moved to it.
        noun_omitted: The noun is implied, as in "the green one". A target then preferably has
            the shape of the thing that is moved to it.
        is_rest: "The other" or "the rest": none of the things that earlier commands handled.
        is_stack: The name is just a word for a stack.
        is_mat: The name is just a word for a mat, which is a blank card.
        pronoun: The pronoun that stands for the thing, in English, or "" for none.
    """

    text: str
    name: str = ""
    clues: tuple[str, ...] = ()
    has_clause: bool = False
    colours: tuple[Colour, ...] = ()
    form: Form = ""
    only_form: bool = False
    is_card: bool = False
    is_raised: bool = False
    is_written: bool = False
    carrier: "Description | None" = None
    is_number: bool = False
    number: Number | None = None
    letter: str = ""
    number_tests: tuple[NumberTest, ...] = ()
    rankings: tuple[Ranking, ...] = ()
    ordinal: int = 0
    anchors: tuple[Anchor, ...] = ()
    excluded: tuple["Description", ...] = ()
    any_will_do: bool = False
    several: bool = False
    may_be_plural: bool = False
    count: int = 0
    matching: bool = False
    noun_omitted: bool = False
    is_rest: bool = False
    is_stack: bool = False
    is_mat: bool = False
    pronoun: Literal["", "it", "them", "there"] = ""

    @property
    def shows_symbol(self) -> bool:
        """Whether the object is described by a letter or a number on it."""
        return bool(self.letter or self.is_number or self.number is not None)

    @property
    def has_noun(self) -> bool:
        """Whether the words say what kind of object it is. "The left one" does not."""
        return bool(self.name or self.is_card or self.shows_symbol or self.pronoun)

    @property
    def depends_on_place(self) -> bool:
        """Whether moving objects could change which of them matches."""
        by_position = any(each.order not in get_args(SizeOrder) for each in self.rankings)
        by_others = self.anchors or any(each.depends_on_place for each in self.excluded)
        return bool(by_position or by_others or self.is_rest or self.is_stack or self.pronoun)


@dataclass(frozen=True)
class Reading:
    """One way to divide a command's words into the object, a placement and a target."""

    object: Description
    relation: Placement = ""
    target: Description | None = None


@dataclass(frozen=True)
class Arrangement:
    """A goal that takes several moves, which the task planner works out.

    Attributes:
        kind: What to do with the things.
        things: What to arrange. A stack lists them from the bottom up.
        places: What a stack stands on, or the bins and cards to sort into.
        by: What divides the things into groups. "nothing" makes one group, and "" leaves it open.
        order: A stack's order: "size" has the largest lowest, "inverted" the smallest lowest, and
            "given" follows ``things``. With "", the planner chooses a stable one.
        in_groups: Sorted things are to lie in groups on the table, even if there are bins.
    """

    kind: Literal["stack", "unstack", "sort", "swap"]
    things: tuple[Description, ...]
    places: tuple[Description, ...] = ()
    by: Literal["", "colour", "kind", "shape", "nothing"] = ""
    order: Literal["", "size", "inverted", "given"] = ""
    in_groups: bool = False


@dataclass(frozen=True)
class Command:
    """One action of an instruction. It has either readings or an arrangement.

    Attributes:
        task: What to do. An arrangement is a ``PLACE``.
        readings: The alternatives, of which the scene must support exactly one. "Put A on B near
            C" has two, since the target may be B or C.
        arrangement: The goal, if it takes several moves.
        is_terse: The command had no known verb, so a word of a name may be an unknown one, as in
            "fling cube to K".
        unless_there: The verb was "leave", so a thing that is already in place must not be moved.
        is_joined: The command shares a clause with the previous one, so both describe the scene
            as it was before that clause.
    """

    task: Task
    readings: tuple[Reading, ...] = ()
    arrangement: Arrangement | None = None
    is_terse: bool = False
    unless_there: bool = False
    is_joined: bool = False

    @property
    def things(self) -> tuple[Description, ...]:
        """The objects to move, pick up or point at."""
        return self.arrangement.things if self.arrangement else (self.readings[0].object,)


@dataclass(frozen=True)
class Hints:
    """What an instruction's words allow, for checking a vision-language model's reading of it.

    The defaults give the model the least freedom.

    Attributes:
        asks_for_all: The words ask for all of something, so the model is asked until none is left.
        only_on_or_in: No word could mean another relation, so a reply may leave the relation out.
        chooses: Some word could choose among identical things, so the model's choice is no guess.
    """

    asks_for_all: bool = False
    only_on_or_in: bool = False
    chooses: bool = False


class Outcome(str, Enum):
    """Whether an instruction was understood, needs rewording, or will not be carried out."""

    UNDERSTOOD = "understood"
    QUESTION = "question"
    REFUSED = "refused"


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """An interpreter's reading of one instruction. An inconsistent one raises `ValueError`.

    Attributes:
        outcome: Only an instruction that is understood has commands, and can lead to motion.
        commands: The actions, in order.
        message: The question, or the reason for the refusal, as a sentence for the user.
        forbids: For a refusal, how much of the instruction is a prohibition. With "nothing", it
            asks for something that the robot cannot do.
        hints: Set only in an open-ended reading, which may then have no commands.
    """

    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid")

    outcome: Outcome = Outcome.UNDERSTOOD
    commands: tuple[Command, ...] = ()
    message: str = ""
    forbids: Literal["nothing", "part", "whole"] = "nothing"
    hints: Hints | None = None

    def __post_init__(self) -> None:
        is_understood = self.outcome is Outcome.UNDERSTOOD
        if is_understood != bool(self.commands or self.hints):
            raise ValueError("a task has commands if, and only if, it is understood")
        if not (is_understood or self.message):
            raise ValueError("a question or a refusal needs a message")
        if self.forbids != "nothing" and self.outcome is not Outcome.REFUSED:
            raise ValueError("a prohibition must be refused")
        for command in self.commands:
            _check_command(command)

    def raise_unless_understood(self) -> None:
        """Raise a question as ``NOT_UNDERSTOOD``, or a refusal with its own error code."""
        if self.outcome is Outcome.QUESTION:
            raise EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, self.message)
        if self.outcome is Outcome.REFUSED:
            code = ErrorCode.UNSUPPORTED if self.forbids == "nothing" else ErrorCode.PROHIBITED
            raise EdgeVlaError(code, self.message)

    def to_json(self) -> str:
        """The task as JSON, without the fields that have their default values."""
        return _adapter().dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    def from_json(text: str) -> "TaskSpec":
        """Read a task from JSON, or raise `InputError` with the first fault."""
        try:
            return _adapter().validate_json(text)
        except ValidationError as error:
            raise InputError(f"The task is not valid: {describe_problems(error)}.") from None

    @staticmethod
    def json_schema() -> dict[str, Any]:
        """The JSON schema of `to_json`. It lacks the rules that relate one field to another."""
        return _adapter().json_schema()


@cache
def _adapter() -> TypeAdapter[TaskSpec]:
    return TypeAdapter(TaskSpec)


def _check_command(command: Command) -> None:
    is_place = command.task is Task.PLACE
    if command.arrangement:
        if command.readings or not (is_place and command.arrangement.things):
            raise ValueError("an arrangement is a PLACE of some things, and has no readings")
    elif not command.readings:
        raise ValueError("a command needs a reading or an arrangement")
    for reading in command.readings:
        if is_place != bool(reading.relation):
            raise ValueError("a reading has a relation if, and only if, its task is PLACE")
        if (reading.target is None) != (reading.relation in _WITHOUT_TARGET):
            raise ValueError(f"the target does not suit the relation {reading.relation!r}")
