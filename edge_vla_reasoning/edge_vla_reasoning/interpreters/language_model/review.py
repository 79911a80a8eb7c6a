"""Checks a model's steps against the English words that they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from edge_vla_reasoning.interpreters.language_model import english
from edge_vla_reasoning.interpreters.language_model.steps import PROHIBITIONS, PlainStep
from edge_vla_reasoning.wordlists import singulars

# The guard checks what these words forbid.
_PROHIBITION_WORDS = frozenset(("but", "not", "dont", "never", "touch"))
_VERB_OF_ACTION = {"move": "put", "take": "pick up"}


@dataclass(frozen=True)
class Review:
    """How well the steps fit the words. The default is an exact fit.

    Attributes:
        fault: Why the steps are wrong, as a clause.
        is_reworded: A phrase or a verb is not the user's own.
        left_out: Words that are in no step, and that may or may not matter.
    """

    fault: str = ""
    is_reworded: bool = False
    left_out: tuple[str, ...] = ()


def review(text: str, steps: Sequence[PlainStep]) -> Review:
    """Find each phrase in the text, and account for the words that remain.

    A place is copied with its preposition, so an exact fit also proves the roles.
    """
    words = english.tokens_of(text)
    unused, is_reworded = set(range(len(words))), False
    starts: dict[str, list[int]] = {"what": [], "where": []}
    for step in steps:
        for role, phrase in (("what", step.what), ("where", step.where)):
            if not (tokens := english.tokens_of(phrase)):
                continue
            if (start := _find(tokens, words, unused)) is None:
                if invented := _take_singly(tokens, words, unused):
                    return Review(fault=f'you did not say "{invented}"')
                is_reworded = True
                continue
            is_place = start > 0 and words[start - 1] in english.PLACING_WORDS
            if role == "what" and step.where and is_place:
                return Review(fault=f'"{phrase}" seems to be the place')
            if start in unused and step.action not in PROHIBITIONS:
                starts[role].append(start)
            unused -= set(range(start, start + len(tokens)))
    rest = [words[index] for index in sorted(unused)]
    orders = [each for each in steps if each.action not in PROHIBITIONS]
    if len(orders) < len(steps):
        rest = _without_prohibiting_verbs(rest)
    asked = _actions_asked(rest)
    left_out = [each for each in rest if each not in english.FILLERS and each not in english.VERBS]
    if essential := next(filter(english.is_essential, left_out), ""):
        return Review(fault=f'that leaves out "{essential}"')
    if len(asked) > len(orders):
        return Review(fault="that leaves out a step")
    if any(each != sorted(each) for each in starts.values()):
        return Review(fault="that changes the order of your words")
    read = (_VERB_OF_ACTION.get(each.action, each.action) for each in orders)
    has_same_verbs = [key for key, _ in groupby(read)] == [key for key, _ in groupby(asked)]
    return Review(is_reworded=is_reworded or not has_same_verbs, left_out=tuple(left_out))


def _find(tokens: list[str], words: list[str], unused: set[int]) -> int | None:
    """Where the tokens occur in a row, preferably among the words that no other phrase has."""
    found = [i for i in range(len(words)) if words[i : i + len(tokens)] == tokens]
    return min(found, key=lambda start: start not in unused, default=None)


def _take_singly(tokens: list[str], words: list[str], unused: set[int]) -> str:
    """Mark each token's word as used. Return the first content word that the text lacks."""
    for token in tokens:
        found = [i for i, word in enumerate(words) if singulars(word) & singulars(token)]
        if found:
            unused.discard(min(found, key=lambda index: index not in unused))
        elif token not in english.LINKING_WORDS:
            return token
    return ""


def _without_prohibiting_verbs(words: list[str]) -> list[str]:
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word not in _PROHIBITION_WORDS
        and not (before in ("not", "dont", "never") and word in english.VERBS)
    ]


def _actions_asked(words: list[str]) -> list[str]:
    """The actions of the verbs among the words. Picking a thing up to put it down is one."""
    actions = [english.VERBS[each] for each in words if each in english.VERBS]
    pairs = zip(actions, [*actions[1:], ""], strict=False)
    return [action for action, following in pairs if (action, following) != ("pick up", "put")]
