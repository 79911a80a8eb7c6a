"""Names that a user has taught, and how the agent passes their matches to the reasoning node.

The agent compares a scene's entities with the taught pictures, and lists the ids in
`Scene.recognitions`, under each name with one of the prefixes below.
"""

import re
import unicodedata

MATCH_PREFIX = "taught:"
POSSIBLE_PREFIX = "maybe taught:"


def name_words(text: str) -> list[str]:
    """The words by which names are compared: without case, accents or punctuation."""
    parts = unicodedata.normalize("NFKD", text.casefold())
    return re.findall(r"[^\W_]+", "".join(c for c in parts if not unicodedata.combining(c)))


def is_same_name(one: str, other: str) -> bool:
    """Whether two names are equal, or one is the regular plural of the other."""
    first, second = sorted((" ".join(name_words(each)) for each in (one, other)), key=len)
    plurals = (
        f"{first}s",
        re.sub("([sxzo]|[cs]h)$", r"\1es", first),
        re.sub("y$", "ies", first),
        re.sub("fe?$", "ves", first),
    )
    return bool(first) and second in (first, *plurals)


def mentions(text: str, name: str) -> bool:
    """Whether a text holds the name or its plural."""
    words, count = name_words(text), len(name_words(name))
    return any(is_same_name(" ".join(words[i : i + count]), name) for i in range(len(words)))
