"""Parses and evaluates numbers, such as "twenty-one" or "half of six", with exact fractions."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from string import ascii_uppercase

from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.tokens import Token, join_tokens
from edge_vla_reasoning.refusals import unsupported

_MAX_WORDS = 40
_MAX_MAGNITUDE = 1e18
# Words that separate the operands of a COMBINE, besides "and": "multiply 2 by 3".
_JOINERS = {"product": ("by", "with"), "quotient": ("by",), "subtracting": ("from",)}


def _power(base: Fraction, exponent: Fraction | int) -> Fraction:
    approximation = math.pow(base, exponent)
    if abs(approximation) > _MAX_MAGNITUDE:
        raise OverflowError
    return Fraction(approximation).limit_denominator(10**6)


_FUNCTIONS: dict[str, Callable[[Fraction], Fraction]] = {
    "root": lambda value: _power(value, Fraction(1, 2)),
    "cube_root": lambda value: _power(value, Fraction(1, 3)),
    "square": lambda value: _power(value, 2),
    "cube": lambda value: _power(value, 3),
    "half": lambda value: value / 2,
    "third": lambda value: value / 3,
    "quarter": lambda value: value / 4,
    "double": lambda value: value * 2,
    "triple": lambda value: value * 3,
    "next": lambda value: value + 1,
    "previous": lambda value: value - 1,
}
_COMBINERS: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "sum": operator.add,
    "mean": operator.add,
    "subtracting": lambda left, right: right - left,
    "difference": lambda left, right: abs(left - right),
    "product": operator.mul,
    "quotient": operator.truediv,
    "least": min,
    "most": max,
}


def expression(c: Cursor) -> Token | None:
    """The longest expression here, as one NUMBER."""
    start = c.at
    try:
        value = None if c.word().has(Tag.QUOTED) else _Expression(c).sum()
    except (ArithmeticError, ValueError) as error:
        raise unsupported(f'"{c.since(start)}" is undefined or too large.') from error
    if value is None:
        return None
    text = join_tokens(c.words[start : c.at])
    return Token(text, {Tag.NUMBER: str(value)}, c.words[start].glue, c.at - start)


def number(c: Cursor, takes_and: bool = True) -> Fraction | None:
    """A number in digits or words. With ``takes_and``, "a hundred and five" is one number."""
    if not (token := c.take(Tag.NUMBER)):
        return None
    value = Fraction(token.tags[Tag.NUMBER])
    while token.text[0].isalpha():
        gap = int(takes_and and value % 100 == 0 and c.word().has(Tag.AND))
        following = c.peek(Tag.NUMBER, ahead=gap)
        if not (following and following.text[0].isalpha()):
            break
        right = int(following.tags[Tag.NUMBER])
        if value >= 20 and value % 10 ** len(str(right)) == 0:  # It fits in the zeros: 300 and 45.
            value += right
        elif right in (100, 1000) and value < right:
            value *= right
        else:
            break
        c.at += gap + following.length
    return value


def computed_letter(c: Cursor) -> Token | None:
    """Resolve "letter after B", "letter between A and C" or "last letter of 'dog'"."""
    letters, index = ascii_uppercase, -1
    if step := c.take(Tag.LETTER_STEP):
        if (known := _letter_index(c)) is not None:
            index = known + int(step.tags[Tag.LETTER_STEP])
        c.take(Tag.ALPHABET)
    elif (ordinal := c.take(Tag.ORDINAL)) and c.take(Tag.LETTER):
        if not c.take(Tag.ALPHABET):
            if not (c.take(Tag.OF) or c.take_value(Tag.LINK, "in")):
                return None
            if c.take(Tag.DET) and not (c.take(Tag.WRITTEN) or c.peek(Tag.QUOTED)):
                return None
            letters = c.advance(c.word()).text.upper()
        position = int(ordinal.tags[Tag.ORDINAL])
        index = position - 1 if position > 0 else len(letters) + position
    elif not ordinal and c.take(Tag.LETTER) and c.take_value(Tag.LINK, "between"):
        low, _, high = _letter_index(c), c.take(Tag.AND), _letter_index(c)
        if low is not None and high is not None and abs(high - low) == 2:
            index = (low + high) // 2
    return Token(letters[index]) if 0 <= index < len(letters) and letters.isalpha() else None


def _letter_index(c: Cursor) -> int | None:
    if len(c.word().text) > 1:
        c.take(Tag.DET)
        c.take(Tag.LETTER)
    letter = c.advance(c.word()).text.upper()
    return ascii_uppercase.index(letter) if len(letter) == 1 and letter in ascii_uppercase else None


class _Expression:
    """The rules for one expression, from the operators that bind least to those that bind most."""

    def __init__(self, c: Cursor) -> None:
        self._c, self._end, self._takes_and = c, c.at + _MAX_WORDS, True

    def sum(self) -> Fraction | None:
        value = self._product()
        while value is not None and (found := self._next(self._product, *self._adders())):
            sign, operand = found
            if sign.tags.get(Tag.COMPARE) == "<":  # "Two less than seven".
                value = operand - value
            else:
                value += -operand if sign.has(Tag.MINUS) else operand
        return value

    def _adders(self) -> tuple[Tag, ...]:
        is_comparison = self._c.longest().tags.get(Tag.COMPARE) in ("<", ">")
        return (Tag.COMPARE,) if is_comparison else (Tag.PLUS, Tag.MINUS)

    def _product(self) -> Fraction | None:
        value = self._power()
        while value is not None and (found := self._next(self._power, Tag.TIMES, Tag.DIVIDE)):
            value = value * found[1] if found[0].has(Tag.TIMES) else value / found[1]
        return value

    def _power(self) -> Fraction | None:
        value = self._unary()
        if value is not None and (found := self._next(self._power, Tag.POWER)):
            return _power(value, found[1])
        return value

    def _next(
        self, operand: Callable[[], Fraction | None], *operators: Tag
    ) -> tuple[Token, Fraction] | None:
        """An operator and its operand, if both follow."""
        c, start = self._c, self._c.at
        if (token := c.take(*operators)) and (value := self._after_article(operand)) is not None:
            return token, value
        c.at = start
        return None

    def _after_article(self, operand: Callable[[], Fraction | None]) -> Fraction | None:
        if not self._c.peek(Tag.NUMBER):
            self._c.take(Tag.DET)
        return operand()

    def _unary(self) -> Fraction | None:
        c = self._c
        if c.at > self._end:
            return None
        if found := self._next(self._unary, Tag.FUNCTION):
            return _FUNCTIONS[found[0].tags[Tag.FUNCTION]](found[1])
        if found := self._next(self._unary, Tag.MINUS):
            return -found[1]
        if found := self._next(self.sum, Tag.RESULT):
            return found[1]
        if combiner := c.take(Tag.COMBINE):
            return self._combination(combiner)
        if c.take(Tag.OPEN):
            value = self.sum()
            value = value if c.take(Tag.CLOSE) else None
        else:
            value = number(c, self._takes_and)
        while value is not None and (suffix := c.take(Tag.RAISED)):
            value = _FUNCTIONS[suffix.tags[Tag.RAISED]](value)
        return value

    def _combination(self, combiner: Token) -> Fraction | None:
        c, name, self._takes_and = self._c, combiner.tags[Tag.COMBINE], False
        joiners = ("to",) if combiner.key.startswith("add") else _JOINERS.get(name, ())
        values: list[Fraction] = []
        end = c.at
        while (value := self._after_article(self._product if values else self.sum)) is not None:
            values.append(value)
            end = c.at
            if not (c.word().has(Tag.AND) or c.word().key in (",", *joiners)):
                break
            c.at += 1
        c.at = end
        if len(values) < 1 + (name in ("least", "most")):
            return None
        return reduce(_COMBINERS[name], values) / (len(values) if name == "mean" else 1)
