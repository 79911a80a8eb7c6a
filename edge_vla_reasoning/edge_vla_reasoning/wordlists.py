"""Word lists from ``wordlists.yaml``, which supplement the recognition models."""

from pathlib import Path

import yaml

_LISTS = yaml.load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"), yaml.BaseLoader)
_CLASS_NOUNS = frozenset(_LISTS["broad"].split(", "))

REAL_WORDS = frozenset(_LISTS["real"].split(", "))
"""Real words that must not be corrected as typos of known words."""
INVISIBLE_QUALITIES = frozenset(_LISTS["invisible"].split(", "))
"""Adjectives that no picture can confirm."""
MARKINGS = frozenset(_LISTS["markings"].split(", "))
"""Words for patterns and marks, which a single-coloured thing cannot have."""
PAINTABLE_MATERIALS = frozenset(_LISTS["materials"].split(", "))
"""Materials that may have any colour."""
BIN_NOUNS = frozenset(_LISTS["bins"].split(", "))
UNIVERSAL_WORDS = frozenset(_LISTS["universal"].split(", "))
COPULAS = frozenset(_LISTS["copulas"].split(", "))
NUMBER_WORDS = frozenset(_LISTS["numbers"].split(", "))
VAGUE_QUANTITIES = tuple(_LISTS["vague"].split(", "))
REPLY_PADDING = frozenset(_LISTS["padding"].split(", "))


def singulars(name: str) -> set[str]:
    """The name, and what it would be in the singular if it is a regular plural."""
    stem = name.removesuffix("ies")
    return {name, name.removesuffix("s"), name.removesuffix("es"), stem + "y" * (stem != name)}


def is_broad(name: str) -> bool:
    """Whether the name ends in a word for a whole class, as "farm animal" does."""
    words = name.split()
    return any(singulars(" ".join(words[-count:])) & _CLASS_NOUNS for count in (1, 2))


def covers(name: str, listed: str) -> bool:
    """Whether the vocabulary name ``listed`` is a kind of ``name``, as "taxi" is of "car"."""
    return loosely_covers(name, listed) or not singulars(name).isdisjoint((listed, *listed.split()))


def loosely_covers(name: str, listed: str) -> bool:
    """Whether the name will do for ``listed``, though they share no word: "cup" for "mug"."""
    return any(listed in _LISTS["covers"].get(each, "").split(", ") for each in singulars(name))
