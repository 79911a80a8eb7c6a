"""Runs lark over tokens that already have their roles."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedInput


class UnexpectedTokenError(Exception):
    """The grammar has no place for the token at ``index``, or for the end if that is None."""

    def __init__(self, index: int | None) -> None:
        super().__init__(index)
        self.index = index


@functools.cache
def _parser(grammar: str) -> Lark:
    text = Path(__file__).with_name(f"{grammar}.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", maybe_placeholders=False)


def parse_roles(grammar: str, roles: Sequence[str]) -> Any:
    """The tree for a sequence of terminal names. `index_of` leads from a leaf back to its token.

    Lark reads them spelt out, as in "VERB0 WORD1": its interface for custom lexers differs among
    the releases that ROS distributions carry.
    """
    try:
        return _parser(grammar).parse(" ".join(f"{role}{i}" for i, role in enumerate(roles)))
    except UnexpectedInput as error:
        leaf = getattr(error, "token", None)
        at_end = leaf is None or leaf.type == "$END"
        raise UnexpectedTokenError(None if at_end else index_of(leaf)) from error


def index_of(leaf: Any) -> int:
    return int(leaf.value.removeprefix(leaf.type))
