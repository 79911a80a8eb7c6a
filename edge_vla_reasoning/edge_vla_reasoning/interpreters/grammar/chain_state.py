"""What the parser knows while it reads a chain, and how it sees that the next clause starts."""

from dataclasses import dataclass, field

from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier, Noun
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.words import starts_name


@dataclass(frozen=True)
class Mode:
    """What the verb expects of a chain.

    Attributes:
        moves: A destination.
        stacks: Layers may be given: "with the red one on top".
        stops: Words that end the chain, since the verb reads them.
    """

    moves: bool = False
    stacks: bool = False
    stops: tuple[Tag, ...] = ()


@dataclass
class ChainState:
    """The part of a chain that has been read."""

    mode: Mode
    head: Noun
    found: list[Modifier] = field(default_factory=list)

    @property
    def last(self) -> Modifier:
        return self.found[-1] if self.found else Modifier("trait", nouns=(self.head,))

    @property
    def last_noun(self) -> Noun:
        return (self.last.nouns or (self.head,))[-1]

    @property
    def has_place(self) -> bool:
        return any(each.is_place for each in self.found)

    @property
    def needs_place(self) -> bool:
        return self.mode.moves and not self.has_place


def starts_clause(c: Cursor) -> bool:
    """Whether the words after an "and" or a comma start with a verb, or otherwise cannot go on."""
    starters = (Tag.VERB, Tag.UNSUPPORTED, Tag.OPENER, Tag.EXISTS, Tag.KEEP, Tag.HALT, Tag.SHUN)
    token = c.longest()
    if is_labelled(c) or (token.has(Tag.HEDGE) and not c.peek(Tag.VERB, ahead=token.length)):
        return False
    is_adjective = token.has(Tag.STATE, Tag.SIDE, Tag.ORDINAL) and starts_name(c, token.length)
    return (
        token.has(*starters, Tag.TOUCH, Tag.SAME, Tag.REMARK, Tag.ROLE, Tag.WISH, Tag.REASON)
        and not is_adjective
    )


def is_labelled(c: Cursor) -> bool:
    """Whether "bin" is the noun of "bin A", and not the verb of "bin the ball"."""
    is_object = c.peek(Tag.DET, Tag.IT, Tag.EVERY, ahead=1) and c.word(1).text != "A"
    return c.word().has(Tag.FORM) and c.word().has(Tag.VERB) and not is_object
