"""Evaluates arithmetic in a sentence, such as "half of six" or "2 + 1", with exact fractions."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import takewhile
from typing import Any

from edge_vla_reasoning.interpreters.grammar.lark_parser import (
    UnexpectedTokenError,
    index_of,
    parse_roles,
)
from edge_vla_reasoning.interpreters.grammar.tokens import Tag, Token, join_tokens
from edge_vla_reasoning.refusals import unsupported
from edge_vla_reasoning.spelling import fold

_MAX_TOKENS = 30
_MAX_MAGNITUDE = 1e18
_ROLES = (
    *(Tag.NUMBER, Tag.PLUS, Tag.MINUS, Tag.TIMES, Tag.DIVIDE, Tag.POWER, Tag.RAISED),
    *(Tag.FUNCTION, Tag.COMBINE, Tag.RESULT, Tag.AND, Tag.DET, Tag.OPEN, Tag.CLOSE),
)
# Words that separate the operands of a COMBINE, besides "and": "multiply 2 by 3".
_JOINERS = {"product": ("by", "with"), "quotient": ("by",), "subtracting": ("from",)}


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    approximation = math.pow(base, exponent)
    if abs(approximation) > _MAX_MAGNITUDE:
        raise OverflowError
    return Fraction(approximation).limit_denominator(10**6)


_FUNCTIONS: dict[str, Callable[[Fraction], Fraction]] = {
    "root": lambda value: _power(value, Fraction(1, 2)),
    "cube_root": lambda value: _power(value, Fraction(1, 3)),
    "square": lambda value: _power(value, Fraction(2)),
    "cube": lambda value: _power(value, Fraction(3)),
    "half": lambda value: value / 2,
    "third": lambda value: value / 3,
    "quarter": lambda value: value / 4,
    "double": lambda value: value * 2,
    "triple": lambda value: value * 3,
    "next": lambda value: value + 1,
    "previous": lambda value: value - 1,
}
_OPERATORS: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "add": operator.add,
    "sum": operator.add,
    "subtract": operator.sub,
    "subtract_from": lambda left, right: right - left,
    "subtracting": lambda left, right: right - left,
    "difference": lambda left, right: abs(left - right),
    "multiply": operator.mul,
    "product": operator.mul,
    "divide": operator.truediv,
    "quotient": operator.truediv,
    "power": _power,
    "least": min,
    "most": max,
}


def evaluate_arithmetic(tokens: Sequence[Token]) -> list[Token]:
    """The tokens, with one NUMBER in place of each expression."""
    tokens = _join_number_words(tokens)
    evaluated, start = [], 0
    while start < len(tokens):
        token, length = _longest_expression(tokens[start : start + _MAX_TOKENS])
        evaluated.append(token)
        start += length
    return evaluated


def _join_number_words(tokens: Sequence[Token]) -> list[Token]:
    """Make one token of "twenty one" and of "two hundred"."""
    joined: list[Token] = []
    for index, token in enumerate(tokens):
        if token.has(Tag.AND) and _continues_number(joined, tokens[index + 1 :]):
            continue
        pair = [*joined[-1:], token]
        if len(pair) == 2 and all(t.has(Tag.NUMBER) and t.text[0].isalpha() for t in pair):
            left, right = (int(each.tags[Tag.NUMBER]) for each in pair)
            # The right number is added if it fits in the zeros of the left: 20 and 1, 300 and 45.
            fills_zeros = left >= 20 and left % 10 ** len(str(right)) == 0
            if fills_zeros or (right in (100, 1000) and left < right):
                value = left + right if fills_zeros else left * right
                joined[-1] = Token(join_tokens(pair), {Tag.NUMBER: str(value)})
                continue
        joined.append(token)
    return joined


def _continues_number(before: Sequence[Token], after: Sequence[Token]) -> bool:
    """Whether an "and" is part of a number, as in "a hundred and five"."""
    return (
        bool(before and after)
        and before[-1].text.lower().endswith(("hundred", "thousand"))
        and after[0].has(Tag.NUMBER)
        and not any(token.has(Tag.COMBINE) or token.link == "between" for token in before)
    )


def _role(token: Token, combiner: Token | None) -> str:
    """The token's terminal in ``arithmetic.lark``, or "" if it is not arithmetic."""
    if comparison := {">": "PLUS", "<": "FEWER"}.get(token.tags.get(Tag.COMPARE, "")):
        return comparison  # "Two more than five".
    if combiner is not None:
        joiners = _JOINERS.get(combiner.tags[Tag.COMBINE], ())
        adds_to = fold(token.text) == "to" and fold(combiner.text).startswith("add")
        if token.has(Tag.COMMA) or fold(token.text) in joiners or adds_to:
            return "AND"
    return next((tag.name for tag in _ROLES if token.has(tag)), "")


def _longest_expression(tokens: Sequence[Token]) -> tuple[Token, int]:
    """The value and length of the longest expression at the start, or else the first token."""
    combiner = next((token for token in tokens[:4] if token.has(Tag.COMBINE)), None)
    roles = list(takewhile(bool, (_role(token, combiner) for token in tokens)))
    for length in range(len(roles) if roles[:1] != ["DET"] else 0, 1, -1):
        try:
            tree = parse_roles("arithmetic", roles[:length])
        except UnexpectedTokenError:
            continue
        text = join_tokens(tokens[:length])
        try:
            return Token(text, {Tag.NUMBER: str(_evaluate(tree, tokens))}), length
        except (ArithmeticError, ValueError) as error:
            raise unsupported(f'"{text}" is undefined or too large.') from error
    return tokens[0], 1


def _evaluate(tree: Any, tokens: Sequence[Token]) -> Fraction:
    values = [_evaluate(child, tokens) for child in tree.children if hasattr(child, "children")]
    leaves = [tokens[index_of(child)] for child in tree.children if isinstance(child, str)]
    rule = str(tree.data)
    if rule == "number":
        return Fraction(leaves[0].tags[Tag.NUMBER])
    if rule == "negate":
        return -values[0]
    if rule == "function":
        return _FUNCTIONS[leaves[0].tags[Tag.FUNCTION]](values[0])
    if rule == "raised":
        suffix = leaves[0].tags[Tag.RAISED]
        if suffix in _FUNCTIONS:
            return _FUNCTIONS[suffix](values[0])
        return _power(values[0], Fraction(suffix))
    if rule == "combine" and leaves[0].tags[Tag.COMBINE] == "mean":
        return sum(values, Fraction(0)) / len(values)
    result = values[0]
    for value in values[1:]:
        name = leaves[0].tags[Tag.COMBINE] if rule == "combine" else rule
        result = _OPERATORS[name](result, value)
    return result
