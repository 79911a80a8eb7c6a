"""`Description`: the words that identify a thing, as typed data that refers to no scene."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter, WithJsonSchema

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
PositionOrder: TypeAlias = Literal[
    "left", "right", "front", "back", "top", "bottom", "middle", "inner", "outer",
]  # fmt: skip
"""Here "top" and "bottom" are layers of a stack, or else "back" and "front". "inner" is nearest the
robot, and "outer" farthest from it."""

Side: TypeAlias = Literal["left", "right", "front", "back"]
Viewpoint: TypeAlias = Literal["picture", "robot"]
"""Whose sides are meant. The front is the side of the table that is nearer the viewer.

"picture" is the main camera's image, whose bottom edge is the front: "left" and "my left". "robot"
is the view from the robot's base across the table: "your left".
"""

State: TypeAlias = Literal["empty", "occupied", "upright", "lying", "alone", "loose"]
"""What geometry can tell of a thing. "empty" has nothing in or on it, and "alone" nothing near.
"loose" is in no container, as "the cubes on the table" are."""

AnchorRelation: TypeAlias = Literal[
    "on", "in", "from", "under", "above", "below", "near", "left_of", "right_of", "between",
    "in_front_of", "behind", "touching", "among", "apart_from", "nearest", "farthest",
    "coloured_like",
]  # fmt: skip
"""Where an object is relative to a landmark.

"from" means on or in the landmark, and "under" means supporting it. "above" and "below" mean either
stacked, or higher and lower in the image. "among" means surrounded by several landmarks, and
"apart_from" not near any. "coloured_like" means having the landmark's main colour.
"""


@dataclass(frozen=True)
class Ranking:
    """A position in an ordering, counted from 1: "second largest" is ``Ranking("most", 2)``."""

    order: SizeOrder | PositionOrder
    place: int = 1
    viewpoint: Viewpoint = "picture"


@dataclass(frozen=True)
class Region:
    """A part of a surface: "the back left corner" is ``Region("corner", ("back", "left"))``.

    A "side" is a half of the surface, and an "edge" is a strip along its border. With fewer sides
    than it takes to name one part, as in "a corner", any such part is meant. The "other_side" is
    only a destination: the left or the right half of the table, whichever the thing is not in.
    """

    part: Literal["side", "edge", "corner", "centre", "other_side"]
    sides: tuple[Side, ...] = ()
    viewpoint: Viewpoint = "picture"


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

    Only "between" has a second landmark. A landmark with a count, as in "next to two green
    blocks", needs that many in the relation.
    """

    relation: AnchorRelation
    landmark: "Description"
    second_landmark: "Description | None" = None
    viewpoint: Viewpoint = "picture"

    def __post_init__(self) -> None:
        if (self.relation == "between") != (self.second_landmark is not None):
            raise ValueError("an anchor has two landmarks if, and only if, it is 'between'")


@dataclass(frozen=True, kw_only=True)
class Description:
    """A referring expression, such as "the red cube". A match satisfies every field that is set.

    Attributes:
        text: The user's words, without the article and the words that only locate the thing.
            Messages quote them.
        article: The user's word before ``text``, such as "the" or "a".
        name: The lower-case words that a recognition model has to judge. They include the noun
            for the form, but no colours.
        qualities: The parts of the name that qualify its noun, such as "transparent" or "with the
            sticker". Each is checked by itself, since a model may match the noun alone.
        clues: The words of a clause that only hints at the thing, as in "what a rabbit eats".
        has_clause: The name continues after its noun, as in "girl with a scarf".
        colours: The thing has all of these. With ``several``, each thing has one of them.
        form: The shape that the name mentions.
        only_form: The name is just the noun for the form, so depth alone can decide.
        is_card: The thing is called a card or a picture, so it is flat.
        is_raised: The thing is called an object as opposed to a card, so it is not flat.
        is_written: The name is printed on the thing, not pictured.
        carrier: What a written name is printed on or beside: the can in "the can that says cola",
            the box in "the M6 box", or the bin in "bin A".
        is_number: The thing shows some number.
        number: The number that it shows, with any arithmetic evaluated.
        letter: The letter that it shows, in lower case. Of several letters, it shows any one.
        number_tests: Conditions on the number that it shows.
        rankings: Its position by size or location among the other matches.
        ordinal: Its position among the options of the last question, from 1. The last is -1.
        anchors: Its relations to landmarks.
        regions: The parts of the table in which it lies, as in "on your right".
        surface: The user's words for the work surface that it is on, such as "the table" or "the
            side table". They matter only in a scene with several, so comparisons ignore them.
        states: What else geometry must confirm.
        unchecked: Words that identify it, but that fit no other field. They cause a question.
        excluded: What it is not.
        any_will_do: The matches are interchangeable, as in "a cube" or "two cubes", so the robot
            chooses among them without asking.
        several: More than one match is meant: all of them, unless a quantity is given.
        may_be_plural: The name could be a plural. Several matches are allowed, but not required.
        count: How many matches are meant, or 0 if the words do not say.
        share: The fraction of the matches that is meant: "half of the cubes".
        all_but: How many matches are to be left: "all but one of the cubes".
        each: The command is carried out once for every match of this target: "in each bin".
        matching: This target has the colour of the thing that is moved to it.
        noun_omitted: The noun is implied, as in "the green one". A target then preferably has
            the shape of the thing that is moved to it.
        is_rest: "The other" or "the rest": none of the things that earlier commands handled.
        is_stack: The name is just a word for a stack.
        is_mat: The name is just a word for a mat, which is a blank card.
        pronoun: The pronoun that stands for the thing, in English, or "" for none.
    """

    text: str
    article: str = ""
    name: str = ""
    qualities: tuple[str, ...] = ()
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
    regions: tuple[Region, ...] = ()
    surface: str = field(default="", compare=False)
    states: tuple[State, ...] = ()
    unchecked: tuple[str, ...] = ()
    excluded: "tuple[Description, ...]" = ()
    any_will_do: bool = False
    several: bool = False
    may_be_plural: bool = False
    count: int = 0
    share: Number | None = None
    all_but: int = 0
    each: bool = False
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
        by_position = by_position or bool(self.regions or self.states)
        by_others = self.anchors or any(each.depends_on_place for each in self.excluded)
        return bool(by_position or by_others or self.is_rest or self.is_stack or self.pronoun)
