"""The tree that the parser builds: clauses of chains, and chains of a noun and its modifiers.

A chain is flat. In "the cube near the cup in the bin", the parser does not decide what is in the
bin, or which preposition starts the destination. `attachment` and `placements` do.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

from edge_vla_common.types.description import Description, Viewpoint


@dataclass(frozen=True)
class Noun:
    """A noun phrase without the modifiers that follow it.

    Attributes:
        thing: What its words say.
        kind: "furniture", "flat" and "vessel" are things that others lie on or in. A "viewer" is
            "me" or "you", and a "group" is several things named as one: "the row of cubes".
        viewpoint: For a viewer, who it is.
        opens_clause: A relative clause follows with no word to mark it: "which card is red".
        is_partitive: It chooses among things that it names: "the left one of the two cubes".
    """

    thing: Description
    kind: Literal[
        "thing", "furniture", "flat", "vessel", "person", "surface", "viewer", "reciprocal", "group"
    ] = "thing"
    viewpoint: Viewpoint = "picture"
    opens_clause: bool = False
    is_partitive: bool = False


@dataclass(frozen=True)
class Zone:
    """A part of a surface, as it was said: "your far left corner".

    Attributes:
        sides: Its `PositionOrder` words.
        part: A `Region` part, "row", or "" if no noun was said.
        is_absolute: It was said to be a part of the table, or of somebody's view.
        is_utmost: It is as far to its side as possible: "all the way to the left".
    """

    sides: tuple[Any, ...] = ()
    part: Any = ""
    is_absolute: bool = False
    is_utmost: bool = False


@dataclass(frozen=True)
class Modifier:
    """Words after a noun that describe it, locate it, or say where it is to go.

    Attributes:
        kind: A "relation" has landmarks, and a "zone" or a "surface" has none. A "trait" is another
            description of the same thing. A "with" and a "says" name what is on it, and a "tail" is
            left to the recognition model. A "layer" is a thing's place in a stack.
        words: As typed.
        value: The relation of the preposition, or the lexicon's value for another kind.
        nouns: The landmarks, or what the other kinds name.
        zone: The part of the table, or of the landmark.
        place_words: The words for the zone, the surface or the direction.
        amount: A distance in metres, an angle in degrees, or the place of a superlative.
        joiner: The word or mark before it.
        is_bound: It is in a relative clause, so it cannot be a destination.
        is_motion: It can only be a destination, as with "into".
        is_exit: It takes the thing off its support, as with "out of".
        is_inverse: It was said of the landmark: "with a cup next to it".
        completes_rank: It is the "to the cup" of "the nearest cube to the cup".
    """

    kind: Literal[
        "relation", "zone", "surface", "direction", "measure", "turn", "particle", "manner",
        "layer", "trait", "with", "says", "tail", "except", "unchecked",
    ]  # fmt: skip
    words: str = ""
    value: Any = ""
    nouns: tuple[Noun, ...] = ()
    zone: Zone | None = None
    place_words: str = ""
    viewpoint: Viewpoint = "picture"
    amount: float | None = None
    joiner: Literal["", "comma", "and", "but"] = ""
    is_bound: bool = False
    is_motion: bool = False
    is_exit: bool = False
    is_negated: bool = False
    is_inverse: bool = False
    completes_rank: bool = False

    @property
    def is_place(self) -> bool:
        """Whether a destination could start with it."""
        says_where = self.kind in ("relation", "zone", "surface", "direction")
        return says_where and not (self.is_bound or self.is_negated or self.value == "from")

    @property
    def is_bare_side(self) -> bool:
        """Whether it is like "on the left", which more often says where a thing lies."""
        is_part = self.zone is None or self.zone.part or self.zone.is_absolute
        return self.kind == "zone" and self.value in ("on", "in", "at") and not is_part


@dataclass(frozen=True)
class Chain:
    """A noun and its modifiers. ``is_second`` marks the B of "swap A with B"."""

    head: Noun
    modifiers: tuple[Modifier, ...] = ()
    is_second: bool = False

    @property
    def has_place(self) -> bool:
        return any(each.is_place for each in self.modifiers)

    @property
    def ends_there(self) -> bool:
        """Whether it ends with "there" or "in there", which is a place that was named before."""
        return any(
            m.place_words == "there" and m.value in ("to", "in") for m in self.modifiers[-1:]
        )

    def plus(self, *modifiers: Modifier) -> "Chain":
        return replace(self, modifiers=(*self.modifiers, *modifiers))

    def without(self, *kinds: str) -> "Chain":
        return replace(self, modifiers=tuple(m for m in self.modifiers if m.kind not in kinds))

    def bound(self) -> "Chain":
        """The chain in which no modifier can be a destination."""
        return replace(self, modifiers=tuple(replace(m, is_bound=True) for m in self.modifiers))


@dataclass(frozen=True)
class Clause:
    """One clause of an instruction.

    Attributes:
        kind: An "order" has a verb, and a "fragment" has none. A "ban" forbids. A "topic"
            introduces a thing, and a "fact" says something of one. A "hint" locates a thing in
            words that the grammar cannot parse, and a "remark" asks for nothing. A "heading" is
            an order that the next clause spells out.
        words: As typed.
        action: The lexicon's value for the verb. For a fragment, its `FollowUp` kind, if marked.
        parts: The things that it lists. A thing that is only implied is `IMPLIED`.
        joiner: What links it to the clause before.
        timing: "before" or "after" if it starts with that word, or "first" if it must come first.
        is_question: It ends with a question mark.
        is_terse: It was an order with no verb.
        tops_up: See `Command`.
        states_need: The order was said as what a target needs or lacks.
    """

    kind: Literal["order", "fragment", "ban", "topic", "fact", "hint", "remark", "heading"]
    words: str = ""
    action: str = ""
    parts: tuple[Chain, ...] = ()
    joiner: str = ""
    timing: str = ""
    is_question: bool = False
    is_terse: bool = False
    tops_up: bool = False
    states_need: bool = False

    @property
    def modifiers(self) -> list[Modifier]:
        return [each for part in self.parts for each in part.modifiers]

    @property
    def has_motion(self) -> bool:
        return any(each.is_motion for each in self.modifiers)

    @property
    def particles(self) -> set[str]:
        return {each.value for each in self.modifiers if each.kind == "particle"}


IMPLIED = Noun(Description(text="it", pronoun="it"))
"""The object that "put on the tray" leaves out. It is compared by identity."""
