"""Finds the words that forbid, except or retract something, with no model and no parser."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import yaml

from edge_vla_reasoning.spelling import words_of

_LISTS = yaml.load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"), yaml.BaseLoader)
_JOINING_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI")


def _pattern(lists: Iterable[str]) -> re.Pattern[str]:
    """A pattern for the listed words, in a text whose words are set apart by spaces."""
    entries = [each.casefold() for listed in lists for each in listed.split(", ")]
    return re.compile(
        "|".join(
            each
            if unicodedata.name(each[0]).startswith(_JOINING_SCRIPTS)
            else rf"(?<!\S){each}(?!\S)".replace("*", r"\S*")
            for each in entries
        )
    )


_KNOWN = _pattern(_LISTS["known"].values())
_FOREIGN = _pattern(each["negations"] for each in _LISTS["other"].values())
_FOREIGN_ORDERS = _pattern(each["orders"] for each in _LISTS["other"].values())


def negation_in(text: str) -> str:
    """The first such word of English, Spanish, German or French, or ""."""
    found = _KNOWN.search(" ".join(words_of(_visible(text).replace("\u2019", "'"))))
    return found[0] if found else ""


def foreign_negation_in(text: str) -> str:
    """The first such word of any other listed language, or ""."""
    found = _FOREIGN.search(_spaced(text))
    return found[0] if found else ""


def has_foreign_order(text: str) -> bool:
    """Whether the text has a verb like "put" of a language whose negations are listed."""
    return bool(_FOREIGN_ORDERS.search(_spaced(text)))


def _visible(text: str) -> str:
    """The text without invisible characters, and with full-width letters as plain ones."""
    plain = unicodedata.normalize("NFKC", text)
    return "".join(each for each in plain if unicodedata.category(each) != "Cf")


def _spaced(text: str) -> str:
    """The text in lower case, with spaces for punctuation. Accents and vowel signs are kept."""
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in _visible(text).casefold())
    return " ".join("".join(kept).split())
