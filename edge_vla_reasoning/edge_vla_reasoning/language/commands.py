"""What an instruction says, before anything in it is matched with the table."""

from dataclasses import dataclass
from fractions import Fraction

from edge_vla_common.plan import Task


@dataclass(frozen=True)
class Ranking:
    """As in "second largest": an order (a value of EXTREME or SIDE) and a place in it, from 1."""

    order: str
    place: int = 1


@dataclass(frozen=True)
class NumberTest:
    """As in "even" or "greater than five": a value of PROPERTY or COMPARE, and its operand."""

    test: str
    operand: Fraction = Fraction(0)


@dataclass(frozen=True)
class Anchor:
    """As in "next to the cup", said of a thing to single it out. The link is a value of LINK."""

    link: str
    landmark: "Description"


@dataclass(frozen=True, kw_only=True)
class Description:
    """A noun phrase. A thing must satisfy every field that is set.

    Attributes:
        text: The words as typed, without the article and the anchors.
        name: The words that only a model can judge, with the form's word but not the colours.
        clues: The words of a clause that only hints at it, as in "what a rabbit eats".
        colours: Values of COLOUR.
        form: A value of FORM.
        only_form: The name is just the form's word.
        is_card: It was called a card or a picture.
        is_written: The name must be read on it, not pictured.
        carrier: What a written name is on, as in "the can that says cola".
        is_number: It shows a number.
        number: The number that it shows, after any arithmetic.
        letter: The letter that it shows, in lower case, or those of which it shows one.
        ordinal: "The second", with no order given.
        any_will_do: One of several matches may be taken without asking.
        is_pronoun: "It".
    """

    text: str
    name: str = ""
    clues: tuple[str, ...] = ()
    colours: tuple[str, ...] = ()
    form: str = ""
    only_form: bool = False
    is_card: bool = False
    is_written: bool = False
    carrier: "Description | None" = None
    is_number: bool = False
    number: Fraction | None = None
    letter: str = ""
    number_tests: tuple[NumberTest, ...] = ()
    rankings: tuple[Ranking, ...] = ()
    ordinal: int = 0
    anchors: tuple[Anchor, ...] = ()
    excluded: tuple["Description", ...] = ()
    any_will_do: bool = False
    is_pronoun: bool = False


@dataclass(frozen=True)
class Reading:
    """One way to share a clause's words between object and target. The link is a value of LINK."""

    object: Description
    link: str = ""
    target: Description | None = None


@dataclass(frozen=True)
class Command:
    """One step. "Put A on B near C" has two readings, and only the table can say which holds."""

    task: Task
    readings: tuple[Reading, ...]
