"""Applies a speaker's self-corrections, as in "put the cube on A, no wait, on B"."""

from collections.abc import Sequence

from edge_vla_common.errors import EdgeVlaError
from edge_vla_reasoning.interpreters.grammar.clauses import VERBS
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, Token, join_tokens
from edge_vla_reasoning.refusals import not_understood, prohibited
from edge_vla_reasoning.spelling import fold

_PUNCTUATION = (Tag.COMMA, Tag.FULL_STOP)
# Two phrases that share one of these tags probably describe the same entity.
_ATTRIBUTE_TAGS = (Tag.COLOUR, Tag.FORM, Tag.NUMBER, Tag.CARD, Tag.SIDE, Tag.EXTREME)


def apply_corrections(tokens: Sequence[Token]) -> list[Token]:
    """The tokens after each correction has replaced the part that it corrects."""
    parts: list[list[Token]] = [[]]
    markers = [token for token in tokens if token.has(Tag.CORRECTION)]
    for token in tokens:
        if token.has(Tag.CORRECTION):
            parts.append([])
        else:
            parts[-1].append(token)
    if markers and not _trimmed(parts[-1]):
        raise prohibited("That takes the instruction back")
    corrected_tokens = parts[0]
    for part in filter(None, map(_trimmed, parts[1:])):
        kept = [token for token in part if fold(token.text) != "instead"]
        corrected_tokens = (
            _corrected(_trimmed(corrected_tokens), kept)
            if _trimmed(corrected_tokens) and kept
            else part
        )
    return corrected_tokens


def _trimmed(tokens: Sequence[Token]) -> list[Token]:
    """The tokens without punctuation at either end."""
    words = [index for index, token in enumerate(tokens) if not token.has(*_PUNCTUATION)]
    return list(tokens[words[0] : words[-1] + 1]) if words else []


def _corrected(old: list[Token], new: list[Token]) -> list[Token]:
    """``old`` with its object, its target or the whole command replaced by ``new``."""
    verbs = [
        i for i, token in enumerate(old) if token.has(*VERBS, Tag.GOES) and not _is_noun(old, i)
    ]
    start = verbs[-1] + 1 if verbs else 0
    links = [i for i in range(start, len(old)) if old[i].link]
    if new[0].has(Tag.MOVE_IT):
        new = new[1:] or new
    elif len(new) > 2 and new[0].has(Tag.MOVE) and new[1].has(Tag.IT) and new[2].link:
        new = new[2:]
    if new[0].has(*VERBS):
        adds_a_step = fold(new[-1].text) in ("first", "too", "also")
        if len(verbs) > 1 or adds_a_step or any(token.has(Tag.IT) for token in new):
            raise _unclear_error(new)
        return new
    if new[0].has(Tag.OPENER, Tag.NOT, Tag.THEN, Tag.AND) or len(links) > 1:
        raise _unclear_error(new)
    if new[0].link and len(new) > 1:
        return [*old[: links[0] if links else len(old)], *new]
    if not links:
        return [*old[:start], *_corrected_phrase(old[start:], new)]
    object_tokens, target = old[start : links[0]], old[links[0] + 1 :]
    end = next((i for i, t in enumerate(new) if i and (t.link or t.has(Tag.THEN))), len(new))
    if _similarity(new[:end], object_tokens) <= _similarity(new[:end], target):
        return [*old[: links[0] + 1], *_corrected_phrase(target, new)]
    if end < len(new) and new[end].link:
        return [*old[:start], *new]
    return [
        *old[:start],
        *_corrected_phrase(object_tokens, new[:end]),
        *old[links[0] :],
        *new[end:],
    ]


def _is_noun(tokens: Sequence[Token], index: int) -> bool:
    return index > 0 and tokens[index - 1].has(Tag.DET)


def _corrected_phrase(old: list[Token], new: list[Token]) -> list[Token]:
    """The corrected noun phrase. "The red one" after "the blue cube" gives "the red cube"."""
    end = next(
        (i for i, token in enumerate(new) if token.link or token.has(*_PUNCTUATION)), len(new)
    )
    words = [token for token in new[:end] if not token.has(Tag.DET, Tag.THING)]
    for kind in (Tag.COLOUR, Tag.SIDE, Tag.EXTREME):
        if len(words) == 1 and words[0].has(kind) and sum(t.has(kind) for t in old) == 1:
            return [*(words[0] if token.has(kind) else token for token in old), *new[end:]]
    return new


def _similarity(new: Sequence[Token], old: Sequence[Token]) -> int:
    """How many words, and kinds of word, two phrases share."""

    def traits(tokens: Sequence[Token]) -> set[str]:
        words = [token for token in tokens if not token.has(Tag.DET)]
        kinds = {
            tag.name
            for token in words
            for tag in _ATTRIBUTE_TAGS
            if token.tags.get(tag, "container") != "container"
            and not (tag is Tag.NUMBER and token.has(Tag.THING))
        }
        return kinds | {fold(token.text) for token in words}

    return len(traits(new) & traits(old))


def _unclear_error(new: Sequence[Token]) -> EdgeVlaError:
    return not_understood(f'I cannot tell what "{join_tokens(new)}" corrects.')
