"""Reads a pick whose thing is clear, but whose further description does not parse.

The words that do not parse become `Description.unchecked`, so the robot quotes them and asks. They
may hold no order, no destination, no condition and no negation of the action.
"""

from collections.abc import Iterator
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.plan import Task
from edge_vla_common.types.task import TaskSpec
from edge_vla_reasoning.interpreters.grammar.clauses import parse_clauses
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.discourse import task_of
from edge_vla_reasoning.interpreters.grammar.free_clauses import (
    follows_pick,
    is_locating,
    starts_order,
)
from edge_vla_reasoning.interpreters.grammar.tags import ESSENTIAL, PUNCTUATION, Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token, join_tokens, longest_entries

_MAX_WORDS = 80
_MAX_ATTEMPTS = 12
_JOINERS = (*PUNCTUATION, Tag.AND, Tag.BUT)
_RANKS = (Tag.NEAREST, Tag.SIDE, Tag.ORDINAL, Tag.EXTREME)
_STARTS_MODIFIER = (
    *(Tag.LINK, Tag.WITH, Tag.HEDGE, Tag.POSTURE, Tag.NEAREST, Tag.ORDINAL, Tag.NUMBER),
    *(Tag.SPATIAL, Tag.SLIGHT, Tag.UTMOST, Tag.PARTICLE, Tag.VIEWER, Tag.PROVISO),
)
_STARTS_DESCRIPTION = (
    *_STARTS_MODIFIER,
    *(Tag.DET, Tag.IT, Tag.RELATIVE, Tag.COPULA, Tag.EXISTS, Tag.SIDE, Tag.COLOUR, Tag.STATE),
)
_ASKS_FOR_MORE = (
    *ESSENTIAL,
    *(Tag.THEN, Tag.SEQUENCE, Tag.CORRECTION, Tag.NO, Tag.HALT, Tag.INSTEAD, Tag.SAME, Tag.AGAIN),
    *(Tag.KEEP, Tag.SHUN, Tag.STAYS, Tag.NEEDS, Tag.RESULTING, Tag.SPIN, Tag.TURN, Tag.ANGLE),
)
_WAYS_OF_LOOKING = ("counting", "looking", "viewed", "seen", "facing", "count", "look", "face")


def loose_pick(c: Cursor) -> TaskSpec | None:
    """The pick that the text asks for once one stretch of description is set aside, if any."""
    if c.lexicon.language != "en" or len(c.words) > _MAX_WORDS:
        return None
    for _, start, end in sorted(_stretches(c))[:_MAX_ATTEMPTS]:
        rest = Cursor([*c.words[:start], *c.words[end:]], c.lexicon, c.viewpoint)
        try:
            task = task_of(clauses) if (clauses := parse_clauses(rest)) else None
        except EdgeVlaError:
            continue
        if task is None or [each.task for each in task.commands] != [Task.PICK]:
            continue
        (command,) = task.commands
        thing = command.things[0]
        if (thing.name or thing.colours) and not (thing.pronoun or thing.several):
            words = join_tokens(c.words[start:end]).strip(",.;:!?() ")
            thing = replace(thing, unchecked=(*thing.unchecked, words))
            readings = (replace(command.readings[0], object=thing),)
            return replace(task, commands=(replace(command, readings=readings),))
    return None


def _stretches(c: Cursor) -> Iterator[tuple[int, int, int]]:
    """The cost, the start and the end of each stretch of words that may be set aside.

    The shortest that starts with a mark or a "that" is best. With no such sign, the words could
    split a phrase, so the stretch that starts straight after the noun is best.
    """
    entries = list(longest_entries(c.words, c.lexicon))
    ends = [len(c.words)] + [
        index
        for index, token in entries
        if token.has(Tag.FULL_STOP) or (token.has(*_JOINERS, Tag.THEN) and _is_order(c, index + 1))
    ]
    for start, token in entries:
        is_marked = _has(c, start, *PUNCTUATION, Tag.RELATIVE) or start == 0
        is_marked |= token.has(Tag.AND, Tag.BUT) and _has(c, start + 1, Tag.COPULA, Tag.WITH)
        if not (is_marked or token.has(*_STARTS_MODIFIER) or token.key == "i"):
            continue
        for end in (each for each in ends if each > start + 1):
            stretch = [(index, each) for index, each in entries if start <= index < end]
            is_relevant = start > 0 or is_locating([each for _, each in stretch])
            if is_relevant and _only_describes(c, stretch):
                yield end - start if is_marked else _MAX_WORDS + start, start, end


def _only_describes(c: Cursor, stretch: list[tuple[int, Token]]) -> bool:
    first, opener = next((each for each in stretch if not each[1].has(*_JOINERS)), stretch[0])
    c.at = first
    has_verb = any(_has(c, index, Tag.VERB, Tag.WISH) for index in range(first))
    may_be_goal = opener.has(Tag.LINK, Tag.PARTICLE, Tag.PROVISO, Tag.HEDGE, Tag.SLIGHT, Tag.UTMOST)
    if has_verb and may_be_goal and not follows_pick(c):
        return False  # "Take the cup across the table".
    if c.word(-1).has(Tag.COMMA) and opener.has(Tag.DET) and not opener.has(Tag.RELATIVE):
        return False  # The next thing of a list.
    is_ranked = False
    for c.at, token in stretch:
        if token.has(*_JOINERS) or _is_harmless(c, token):
            continue
        is_opener = c.at == first or c.word(-1).has(*_JOINERS)
        is_reduced = token.key == "i" and not c.word(-1).has(*_JOINERS)  # "The pen I was using".
        is_speaker = is_reduced or token.tags.get(Tag.VERB) == "find"
        if is_opener and not (c.peek(*_STARTS_DESCRIPTION) or is_speaker):
            return False
        if token.has(*_ASKS_FOR_MORE) or _moves(c, token, is_ranked):
            return False
        is_ranked = is_ranked or token.has(Tag.NEAREST, Tag.SPATIAL)
    return True


def _is_harmless(c: Cursor, token: Token) -> bool:
    """Whether a word that could forbid or postpone only says where the thing lies."""
    after = token.length
    if token.has(Tag.NOT) and c.word(-1).has(Tag.COPULA):  # "That is not the closest".
        after += c.word(after).key in ("quite", "exactly", "directly")
        after += c.word(after).has(Tag.DET)
        return bool(c.link(after) not in ("", "to", "from") or c.peek(*_RANKS, ahead=after))
    if token.has(Tag.NOT) and c.word(-2).has(Tag.VIEWER):  # "Nearest me, not you".
        return c.word(after).has(Tag.VIEWER) and c.word(after + 1).has(*PUNCTUATION)
    if token.key == "nothing":  # "With nothing behind it".
        return c.word(-1).has(Tag.AND, Tag.WITH, Tag.COPULA) and bool(c.link(after))
    if token.key in ("if", "when"):  # "When counting from the left".
        after += c.word(after).key == "you"
        after += c.word(after).has(Tag.COPULA)
        return c.word(after).key in _WAYS_OF_LOOKING and bool(c.link(after + 1))
    return token.key in ("halfway", "o'clock", "partly", "partially")


def _moves(c: Cursor, token: Token, is_ranked: bool) -> bool:
    """Whether a word starts an order or a destination."""
    if token.has(Tag.MOTION):
        is_side = c.peek(Tag.SIDE, ahead=1 + c.word(1).has(Tag.DET)) or c.word(1).key == "be"
        return token.key != "to" or not (is_side or is_ranked)
    if token.has(Tag.GOES):
        return c.word(token.length).key != "be" or c.link(token.length + 1) in ("on", "in")
    if token.has(Tag.EXISTS, Tag.SPATIAL, Tag.LINK, Tag.POSTURE, Tag.WITH, Tag.COPULA):
        return False
    if token.tags.get(Tag.VERB) == "find":
        return False
    is_verb = token.has(Tag.VERB, Tag.UNSUPPORTED, Tag.GERUND, Tag.TOUCH, Tag.WISH)
    takes_it = c.word(token.length).key in ("it", "them") and (is_verb or not token.tags)
    is_passive = token.has(Tag.PARTICIPLE) and c.word(-1).key == "be"
    is_wish = token.has(Tag.WISH) and not token.has(Tag.WANTED)
    return takes_it or is_passive or is_wish or starts_order(c, 0)


def _has(c: Cursor, index: int, *tags: Tag) -> bool:
    return c.peek(*tags, ahead=index - c.at) is not None


def _is_order(c: Cursor, index: int) -> bool:
    return _has(c, index, Tag.VERB, Tag.WISH)
