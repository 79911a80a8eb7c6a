"""Reads an instruction or a noun phrase, and declines it if any word cannot be interpreted."""

from collections.abc import Sequence
from typing import Any

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Description
from edge_vla_common.types.task import TaskSpec
from edge_vla_reasoning.interpreters.grammar.attachment import attach
from edge_vla_reasoning.interpreters.grammar.chain_state import Mode
from edge_vla_reasoning.interpreters.grammar.clauses import parse_clauses
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.discourse import task_of
from edge_vla_reasoning.interpreters.grammar.lexicon import LANGUAGES, Lexicon, load_lexicon
from edge_vla_reasoning.interpreters.grammar.loose_picks import loose_pick
from edge_vla_reasoning.interpreters.grammar.modifiers import chain, modifiers
from edge_vla_reasoning.interpreters.grammar.safeguards import forbidding_word, why_unreadable
from edge_vla_reasoning.interpreters.grammar.syntax import Chain, Noun
from edge_vla_reasoning.interpreters.grammar.tags import PUNCTUATION, Tag
from edge_vla_reasoning.interpreters.grammar.tokens import (
    Token,
    longest_entries,
    split_words,
    tokens_of,
    without_fillers,
    without_restated_side,
)
from edge_vla_reasoning.interpreters.grammar.typos import correct_certain_typos, typo_guesses
from edge_vla_reasoning.interpreters.grammar.words import starts_name
from edge_vla_reasoning.refusals import DoubtError, not_understood, prohibited

_VERB_EVIDENCE = 6  # When guessing the language, a known verb counts as this many letters.
_MAX_REREAD_WORDS = 400  # In all the attempts to read a text with its typos corrected.
_ANY_THING = Noun(Description(text="one", noun_omitted=True))


def parse_instruction(instruction: str) -> TaskSpec:
    """The task that an instruction asks for.

    Raises:
        EdgeVlaError: ``NOT_UNDERSTOOD``, ``UNSUPPORTED`` or ``PROHIBITED``.
    """
    words, lexicon = _words_of(instruction)
    try:
        task = _read(words, lexicon)
    except DoubtError:
        raise
    except EdgeVlaError as error:
        if task_with_typos := _read_with_typos(words, lexicon, error.code is ErrorCode.PROHIBITED):
            return task_with_typos
        if pick := loose_pick(_cursor(words, lexicon)):
            return pick
        raise
    # With no verb, the verb may just be misspelt: "mvoe cube to K".
    return (_is_terse(task) and _read_with_typos(words, lexicon, False)) or task


def only_forbids(instruction: str) -> bool:
    """Whether a refused instruction is nothing but a prohibition."""
    try:
        c = _cursor(*_words_of(instruction))
        if clauses := parse_clauses(c):
            return all(each.kind in ("ban", "remark") for each in clauses)
    except EdgeVlaError:
        return False
    c.at = 0
    while not c.longest().has(Tag.NEVER, Tag.DONT) and c.take(Tag.OPENER, Tag.COMMA):
        pass
    joins = (*PUNCTUATION, Tag.AND, Tag.THEN, Tag.BUT)
    continues = any(c.word(ahead).has(*joins) for ahead in range(len(c.words) - c.at - 1))
    return c.longest().has(Tag.NEVER, Tag.DONT) and not continues


def parse_description(text: str) -> Description | None:
    """Parse a noun phrase with its modifiers. Return None for any other text."""
    try:
        found = _whole_chain(_cursor(*_words_of(text)))
        return attach(found.head, found.modifiers) if found else None
    except EdgeVlaError:
        return None


def parse_answer(text: str) -> Description | None:
    """Parse a reply to "which one?", such as "I mean the left one". An order gives None."""
    try:
        c = _cursor(*_words_of(text))
        has_verb = False
        while token := _answer_prefix(c):
            has_verb = has_verb or token.has(Tag.VERB)
        if c.longest().has(
            Tag.VERB, Tag.UNSUPPORTED, Tag.HALT, Tag.AGAIN, Tag.SAME
        ) and not c.longest().has(Tag.STATE, Tag.SIDE, Tag.LINK):
            return None
        if c.link() in ("to", "on", "in") and not c.peek(Tag.SIDE, ahead=c.longest().length + 1):
            c.advance(c.longest())
        found = _whole_chain(c)
        reply = attach(found.head, found.modifiers) if found else None
    except EdgeVlaError:
        return None
    if reply is None or (has_verb and reply.anchors and reply.has_noun):
        return None
    is_follow_up = reply.is_rest and not (reply.colours or reply.rankings or reply.anchors)
    return None if is_follow_up else reply


def is_order(text: str) -> bool:
    """Whether the words start like "move the ...", in any language. "Plant pot" does not."""
    for language in LANGUAGES:
        tokens = [t for t in tokens_of(text, language) if not t.has(Tag.COURTESY, Tag.OPENER)]
        if tokens[1:] and tokens[0].tags.get(Tag.VERB) == "point" and tokens[1].link:
            del tokens[1]
        is_verb = len(tokens) > 1 and tokens[0].has(Tag.VERB, Tag.UNSUPPORTED, Tag.NEVER, Tag.DONT)
        if is_verb and tokens[1].has(Tag.DET, Tag.IT, Tag.EVERY, Tag.COLOUR):
            return True
    return False


def _answer_prefix(c: Cursor) -> Token | None:
    token = c.longest()
    if token.has(Tag.ORDINAL, Tag.SIDE) or c.at + token.length >= len(c.words):
        return None
    is_no = token.has(Tag.NO) and c.word(token.length).has(Tag.COMMA)
    return (
        c.advance(token)
        if is_no
        else c.take_longest(Tag.ANSWER, Tag.OPENER, Tag.CORRECTION, *PUNCTUATION)
    )


def _whole_chain(c: Cursor) -> Chain | None:
    """The chain that the rest of the text is. It may lack its noun: "next to the cup"."""
    has_noun = not c.peek(Tag.NEAREST, Tag.NOT) or starts_name(c, c.longest().length)
    found = c.attempt(chain, Mode()) if has_noun else None
    found = found or Chain(_ANY_THING, modifiers(c, Mode(), _ANY_THING, opens_clause=True))
    c.skip(Tag.COMMA, Tag.FULL_STOP)
    is_free = found.head is _ANY_THING and all(
        m.kind in ("tail", "unchecked") for m in found.modifiers[:1]
    )
    return found if c.at_end and not is_free else None


def _words_of(text: str) -> tuple[list[Token], Lexicon]:
    """The words, and the lexicon that covers most of them. English wins a tie."""

    def evidence(words: Sequence[Token], lexicon: Lexicon) -> int:
        known = [token for _, token in longest_entries(words, lexicon) if token.tags]
        has_verb = any(token.has(Tag.VERB, Tag.GOES) for token in known)
        unknown = sum(len(each.text) for each in words) - sum(
            len(each.text.replace(" ", "")) for each in known
        )
        return _VERB_EVIDENCE * has_verb - unknown

    options = [(split_words(text, each), each) for each in map(load_lexicon, LANGUAGES)]
    words, lexicon = max(options, key=lambda each: evidence(*each))
    return correct_certain_typos(words, lexicon), lexicon


def _cursor(words: Sequence[Token], lexicon: Lexicon) -> Cursor:
    views: set[Any] = {
        t.tags[Tag.VIEW] for _, t in longest_entries(words, lexicon) if t.has(Tag.VIEW)
    }
    if len(views) > 1:
        raise not_understood("That gives two points of view.")
    if not views:
        words, views = without_restated_side(words, lexicon)
    return Cursor(without_fillers(words, lexicon), lexicon, *views)


def _read(words: Sequence[Token], lexicon: Lexicon) -> TaskSpec:
    """The task for the words exactly as they are spelt."""
    c = _cursor(words, lexicon)
    try:
        if (clauses := parse_clauses(c)) is None:
            raise why_unreadable(c)
        return task_of(clauses)
    except DoubtError:
        raise
    except EdgeVlaError as error:
        if error.code is not ErrorCode.PROHIBITED and (word := forbidding_word(c)):
            raise prohibited(f'"{word.text}" tells me what not to do') from error
        raise


def _read_with_typos(words: Sequence[Token], lexicon: Lexicon, forbids: bool) -> TaskSpec | None:
    """The task if one or two typos are corrected, or None if that does not help.

    If a correction turns the instruction into a prohibition, ``PROHIBITED`` is raised.
    """
    found = None
    for corrected in list(typo_guesses(words, lexicon))[: _MAX_REREAD_WORDS // max(len(words), 1)]:
        try:
            task = _read(corrected, lexicon)
        except EdgeVlaError as error:
            if error.code is ErrorCode.PROHIBITED and not forbids:
                raise
        else:
            is_doubtful = _is_terse(task) or task.follow_up or '"unchecked"' in task.to_json()
            found = found or (None if is_doubtful else task)
    return found


def _is_terse(task: TaskSpec) -> bool:
    return any(each.is_terse for each in task.commands[:1])
