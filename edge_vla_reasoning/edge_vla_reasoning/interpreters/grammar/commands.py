"""What an instruction says, before anything in it is matched with the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from edge_vla_common.types.plan import Task

_SIZES = ("least", "most", "shortest", "tallest")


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
    """As in "next to the cup", said of a thing to single it out. The link is a value of LINK.

    Only "between" has a second landmark.
    """

    link: str
    landmark: "Description"
    second_landmark: "Description | None" = None


@dataclass(frozen=True, kw_only=True)
class Description:
    """A noun phrase. A thing must satisfy every field that is set.

    Attributes:
        text: The words as typed, without the article and the anchors.
        name: The words that only a model can judge, with the form's word but not the colours.
        clues: The words of a clause that only hints at it, as in "what a rabbit eats".
        has_clause: The name goes on after its noun, as in "girl with a scarf".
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
        several: Every match is meant.
        count: How many matches are meant, if the words say.
        matching: It has the colour of the thing that is moved.
        is_rest: "The other", which is none that the instruction has dealt with.
        is_stack: It was called a stack, and nothing else.
        is_mat: It was called a mat, and nothing else.
        is_pronoun: "It", or with that for its text, "there".
    """

    text: str
    name: str = ""
    clues: tuple[str, ...] = ()
    has_clause: bool = False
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
    several: bool = False
    count: int = 0
    matching: bool = False
    is_rest: bool = False
    is_stack: bool = False
    is_mat: bool = False
    is_pronoun: bool = False

    @property
    def depends_on_place(self) -> bool:
        """Whether moving things could change what it means."""
        by_place = any(each.order not in _SIZES for each in self.rankings)
        by_others = self.anchors or any(each.depends_on_place for each in self.excluded)
        return bool(by_place or by_others or self.is_rest or self.is_stack or self.is_pronoun)

    @property
    def has_noun(self) -> bool:
        """Whether it says what kind of thing it is, as "the left one" does not."""
        shows = self.letter or self.is_number or self.number is not None
        return bool(self.name or self.is_card or shows or self.is_pronoun)


@dataclass(frozen=True)
class Reading:
    """One way to share a clause's words between object and target.

    The link is a value of LINK. With no target it is "table" (onto the bare table), "away" (to
    another part of it) or "aside" (off its support, with no word of where to).
    """

    object: Description
    link: str = ""
    target: Description | None = None


@dataclass(frozen=True)
class Chore:
    """An arrangement of things.

    Attributes:
        kind: A value of CHORE.
        things: For a stack, from the bottom up.
        places: What a stack is to stand on, or the bins and cards to sort into.
        by: "colour", "kind" or "shape", "nothing" for a single group, or "" if it was not said.
        order: Of a stack: "size", "inverted" (the smallest lowest), "given", or "".
        in_groups: Sorted things are to lie on the table, even if there are bins.
    """

    kind: str
    things: Sequence[Description]
    places: Sequence[Description] = ()
    by: str = ""
    order: str = ""
    in_groups: bool = False


@dataclass(frozen=True)
class Command:
    """One order. "Put A on B near C" has two readings, and only the table can say which holds.

    Attributes:
        is_terse: It had no verb, so a word of a name may be one: "fling cube to K".
        unless_there: It said "leave", so a thing that is already there must not be touched.
        is_joined: It shares a clause with the one before, so both speak of the same table.
        chore: What it asks for, if no reading can say that.
    """

    task: Task
    readings: tuple[Reading, ...]
    is_terse: bool = False
    unless_there: bool = False
    is_joined: bool = False
    chore: Chore | None = None

    @property
    def things(self) -> Sequence[Description]:
        """What is to be moved, or pointed at."""
        return self.chore.things if self.chore else [self.readings[0].object]
