"""The English words by which a model's reading is checked. They do not come from the grammar."""

import re
from typing import get_args

from edge_vla_common.types.description import Colour, Form
from edge_vla_reasoning.interpreters.negations import negation_in
from edge_vla_reasoning.spelling import fold
from edge_vla_reasoning.wordlists import singulars


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


VERBS = {
    verb: action
    for action, verbs in {
        "put": "put place move set drop lay bring carry transfer position shift deposit pack",
        "pick up": "pick grab take lift get grasp fetch hold remove",
        "push": "push slide shove",
        "nudge": "nudge",
        "point at": "point show indicate",
        "turn": "turn rotate",
        "stack": "stack pile",
        "unstack": "unstack",
        "sort": "sort group",
        "swap": "swap exchange",
        "line up": "line",
        "clear": "clear tidy",
        "empty": "empty",
        "also": "too also",
        "same": "same",
    }.items()
    for verb in verbs.split()
}
"""The action for which each common verb asks."""

PREPOSITION = re.compile(
    r"(in front of|on top of|(to |on )?(the |my |your )?(left|right) of|next to|close to|out of"
    r"|in(to|side)?|on(to)?|to|near|beside|behind|off) ",
    re.IGNORECASE,
)
PLACING_WORDS = _set("in on to near beside behind")
"""The thing after one of these is a place, and not what is moved."""
LINKING_WORDS = PLACING_WORDS | _set("a an it them one of at that is from next top out off and")
"""Words that a model may add to make a phrase plain."""
FILLERS = _set("and then it them up down at now first finally just ok okay hey robot do -")
"""Words between the phrases of an instruction that say nothing about the things."""

_AMOUNTS_AND_PLACES = _set(
    "two three four five six seven eight nine ten eleven twelve dozen half third quarter all both "
    "every each everything few some several second fourth fifth last left right front back behind "
    "middle centre center corner edge between under leftmost rightmost nearest closest farthest "
    "furthest largest biggest smallest tallest shortest clockwise counterclockwise anticlockwise"
)
_APPEARANCE = frozenset((*get_args(Colour), *get_args(Form), "gray", "bin", "card")) - {"", "can"}
# Common words that are not also words of a neighbouring language.
_MARKERS = (
    _set("the it this that with you please what which how is there one and into onto next yes")
    | _set("put pick grab move push take lift drop thing")
    | _AMOUNTS_AND_PLACES
    | _APPEARANCE
) - _set("is all six centre second front half box orange cube block ball bin pink cyan container")
_SYNONYMS = {"into": "in", "inside": "in", "onto": "on", "upon": "on", "gray": "grey"}
_COURTESY = re.compile(
    r"\b(please|kindly|thanks|thank you|for me|carefully|gently|slowly|go ahead and"
    r"|(can|could|would|will) you|i(d| would)? (want|need|like) you to|dont forget to)\b"
)


def tokens_of(text: str) -> list[str]:
    """The words, numbers and signs of a text, without courtesies and without "the"."""
    plain = _COURTESY.sub(" ", re.sub("['\u2019]", "", fold(text)))
    found = re.findall(r"[^\W_]+|[-+*/^<>=%\xd7\xf7]", plain)
    return [_SYNONYMS.get(each, each) for each in found if each != "the"]


def is_english(text: str) -> bool:
    """Whether the text is in the Latin alphabet, and has a word that only English has."""
    folded = fold(text)
    is_latin = all(each.isascii() for each in folded if each.isalpha())
    return is_latin and not _MARKERS.isdisjoint(re.findall("[a-z]+", folded))


def is_measured(word: str) -> bool:
    """Whether a word gives an amount or a position, or rules something out."""
    return word in _AMOUNTS_AND_PLACES or any(map(str.isdigit, word)) or bool(negation_in(word))


def is_essential(word: str) -> bool:
    """Whether leaving a word out surely changes which thing or place is meant."""
    is_amount = word in _AMOUNTS_AND_PLACES or any(map(str.isdigit, word))
    return is_amount or not _APPEARANCE.isdisjoint(singulars(word))
