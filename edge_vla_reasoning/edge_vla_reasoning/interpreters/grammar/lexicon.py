"""Loads the function words of a language from ``LANGUAGE.yaml``.

An entry is one word or several. In it, ``(a|b)`` is either, ``[a]`` is optional, ``<name>`` is a
pattern from ``patterns``, and ``~`` is each of the ``endings``. Names of things are never listed.
"""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.spelling import fold

LANGUAGES = ("en", "es", "de", "fr")

_INNERMOST_CHOICE = re.compile(r"\(([^][()]*)\)|\[([^][()]*)\]")
_WORD_BREAK = re.compile(r"\s+|(?<=\w)-(?=\w)")
_WITHOUT_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The function words of one language, and what sets its grammar apart.

    Attributes:
        language: Its two-letter code.
        entries: The tags and values of each entry, keyed by the entry's folded words.
        respellings: What to read in place of a word: the parts of a contraction, or the English for
            a noun that a model would take for the English word with the same spelling.
        elisions: Words that lose their vowel before an apostrophe, as in "l'avion".
        clitics: Pronouns that are written onto the end of a verb, as in "ponlo".
        past_by_accent: Past-tense verbs that differ from an imperative only by an accent.
        adjectives_follow: Adjectives may come after their noun.
        verb_may_end_clause: An order may have its verb last.
    """

    language: str
    entries: Mapping[tuple[str, ...], Mapping[Tag, Any]]
    respellings: Mapping[str, str]
    elisions: frozenset[str]
    clitics: Mapping[str, str]
    past_by_accent: frozenset[str]
    adjectives_follow: bool
    verb_may_end_clause: bool

    @functools.cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word for key in self.entries for word in key)

    @functools.cached_property
    def prefixes(self) -> frozenset[tuple[str, ...]]:
        """Every start of an entry, so that a search can stop early."""
        return frozenset(key[:end] for key in self.entries for end in range(1, len(key) + 1))

    def tags_of(self, word: str) -> Mapping[Tag, Any]:
        return self.entries.get((fold(word),), {})


@functools.cache
def load_lexicon(language: str) -> Lexicon:
    text = Path(__file__).with_name(f"{language}.yaml").read_text(encoding="utf-8")
    data = yaml.load(text, yaml.BaseLoader)  # Every scalar stays a string, even "no" and "on".
    patterns = {f"<{name}>": f"({each})" for name, each in data["patterns"].items()}
    patterns["~"] = f"({data['endings']})"
    entries: dict[tuple[str, ...], dict[Tag, str]] = {}
    for tag in Tag:
        listed = data.get(tag.name, {})
        for value, forms in ({"": listed} if isinstance(listed, str) else listed).items():
            for name, pattern in patterns.items():
                forms = forms.replace(name, pattern)
            for key in (key for form in forms.split(", ") for key in _keys(form)):
                entries.setdefault(key, {})[tag] = value
                if language == "en" and tag in (Tag.VERB, Tag.TOUCH):
                    for inflected, word in _inflections(key[0], tag):
                        entries.setdefault((word, *key[1:]), {})[inflected] = value
    return Lexicon(
        language,
        entries,
        {fold(word): meant for word, meant in data["respellings"].items()},
        frozenset(data.get("elisions", "").split()),
        data.get("clitics", {}),
        frozenset(data.get("only_accent_shows_past", "").split()),
        "adjectives_follow" in data,
        "verb_may_end_clause" in data,
    )


def _keys(form: str) -> Iterator[tuple[str, ...]]:
    """The folded words of every spelling that an entry's pattern allows."""
    if choice := _INNERMOST_CHOICE.search(form):
        options = choice[1].split("|") if choice[2] is None else [*choice[2].split("|"), ""]
        for option in options:
            yield from _keys(form[: choice.start()] + option + form[choice.end() :])
        return
    for spelling in {form, form.translate(_WITHOUT_UMLAUTS), form.replace("n't", "nt")}:
        yield tuple(fold(word) for word in _WORD_BREAK.split(spelling.strip()))


def _inflections(verb: str, tag: Tag) -> Iterator[tuple[Tag, str]]:
    """The regular "-ing" and "-ed" forms of an English verb, with their tags."""
    stems = {verb.removesuffix("e")}
    if re.search(r"[^aeiou][aeiou][bgmnprt]$", verb):
        stems.add(verb + verb[-1])
    for stem in stems:
        yield Tag.GERUND if tag is Tag.VERB else tag, stem + "ing"
        yield Tag.PARTICIPLE if tag is Tag.VERB else tag, re.sub(r"(?<=[^aeo])y$", "i", stem) + "ed"
