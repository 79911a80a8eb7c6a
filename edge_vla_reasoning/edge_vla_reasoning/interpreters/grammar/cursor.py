"""`Cursor`: the position of the parser in an instruction, with lookahead and backtracking."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from edge_vla_common.types.description import Viewpoint
from edge_vla_reasoning.interpreters.grammar.lexicon import Lexicon
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token, entries_at, join_tokens

_T = TypeVar("_T")
_END = Token("", {Tag.FULL_STOP: ""}, length=0)


class Cursor:
    """Reads words by part of speech. The rule that asks decides which entry a word belongs to.

    A rule of the grammar is a function that takes a cursor. It returns None if the words do not
    fit, and may then leave the cursor anywhere: `attempt` puts it back.

    Attributes:
        at: The index of the next word.
        furthest: The furthest that any rule has read, which is where a failure is reported.
        viewpoint: Whose sides are meant where the words do not say.
        nouns: The noun phrases parsed so far, by their first word, with the word after their last.
    """

    def __init__(
        self, words: Sequence[Token], lexicon: Lexicon, viewpoint: Viewpoint = "picture"
    ) -> None:
        self.words, self.lexicon, self.viewpoint = words, lexicon, viewpoint
        self.at = self.furthest = 0
        self.nouns: dict[int, tuple[Any, int]] = {}
        self._entries = [entries_at(words, index, lexicon) for index in range(len(words))]

    @property
    def at_end(self) -> bool:
        return self.at >= len(self.words)

    def entries(self, ahead: int = 0) -> Sequence[Token]:
        """The entries that start so many words ahead, the longest first."""
        index = self.at + ahead
        return self._entries[index] if 0 <= index < len(self._entries) else (_END,)

    def word(self, ahead: int = 0) -> Token:
        """The single word so many words ahead. Outside the text, it is a full stop."""
        return self.entries(ahead)[-1]

    def longest(self, ahead: int = 0) -> Token:
        return self.entries(ahead)[0]

    def link(self, ahead: int = 0) -> Any:
        """The relation of the preposition so many words ahead, or "" if there is none."""
        token = self.peek(Tag.LINK, ahead=ahead)
        return token.link if token else ""

    def peek(self, *tags: Tag, ahead: int = 0) -> Token | None:
        """The longest entry here that has one of the tags."""
        for token in self.entries(ahead):
            if not token.tags.keys().isdisjoint(tags):
                return token
        return None

    def take(self, *tags: Tag) -> Token | None:
        """Like `peek`, and move past the entry."""
        token = None if self.at_end else self.peek(*tags)
        return token and self.advance(token)

    def take_longest(self, *tags: Tag) -> Token | None:
        """Like `take`, unless a longer entry starts here: "next" is no opener in "next to"."""
        return self.take(*tags) if self.longest().has(*tags) else None

    def take_value(self, tag: Tag, *values: str) -> Token | None:
        """Like `take`, for an entry with one of these values."""
        token = self.peek(tag)
        return self.advance(token) if token and token.tags[tag] in values else None

    def advance(self, token: Token) -> Token:
        self.at += token.length
        self.furthest = max(self.furthest, self.at)
        return token

    def skip(self, *tags: Tag) -> bool:
        """Move past any entries with these tags, and return whether there was one."""
        start = self.at
        while self.take(*tags):
            pass
        return self.at > start

    def attempt(self, rule: Callable[..., _T | None], *arguments: Any) -> _T | None:
        """Apply a rule, and go back if it does not fit."""
        start = self.at
        if (result := rule(self, *arguments)) is None:
            self.at = start
        return result

    @contextmanager
    def looking_ahead(self, ahead: int = 0) -> Iterator[None]:
        """Go back after the block, whatever it reads."""
        start, furthest = self.at, self.furthest
        self.at += ahead
        try:
            yield
        finally:
            self.at, self.furthest = start, furthest

    def since(self, start: int) -> str:
        """The text from word ``start`` up to here."""
        return join_tokens(self.words[start : self.at]).strip(",() ")

    def clause_ahead(self) -> Iterator[tuple[int, Token]]:
        """The longest entries up to the end of the clause, each with its distance from here."""
        ahead = 0
        while not (token := self.longest(ahead)).has(Tag.FULL_STOP, Tag.THEN, Tag.COLON):
            if token.has(Tag.AND, Tag.BUT, Tag.COMMA) and self.peek(Tag.VERB, ahead=ahead + 1):
                return
            yield ahead, token
            ahead += token.length
