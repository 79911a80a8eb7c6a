"""Runs the Lark grammars in this folder over sequences of token roles."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedInput


class UnexpectedTokenError(Exception):
    """The grammar rejects the token at ``index``. With None, the input ended too soon."""

    def __init__(self, index: int | None) -> None:
        super().__init__(index)
        self.index = index


@functools.cache
def _parser(grammar: str) -> Lark:
    text = Path(__file__).with_name(f"{grammar}.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", maybe_placeholders=False)


def parse_roles(grammar: str, roles: Sequence[str]) -> Any:
    """Parse a sequence of terminal names with the grammar of that name, and return the tree.

    The roles are passed as text with their indices, as in "VERB0 WORD1", because Lark's interface
    for custom lexers differs among the Lark versions in ROS distributions.
    """
    try:
        return _parser(grammar).parse(" ".join(f"{role}{i}" for i, role in enumerate(roles)))
    except UnexpectedInput as error:
        leaf = getattr(error, "token", None)
        at_end = leaf is None or leaf.type == "$END"
        raise UnexpectedTokenError(None if at_end else index_of(leaf)) from error


def index_of(leaf: Any) -> int:
    """The index, in the parsed sequence, of a leaf of the tree."""
    return int(leaf.value.removeprefix(leaf.type))
