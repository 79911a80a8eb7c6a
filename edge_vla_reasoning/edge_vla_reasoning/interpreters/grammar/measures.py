"""Parses how far a thing is to be moved or turned."""

from edge_vla_reasoning.interpreters.grammar.arithmetic import number
from edge_vla_reasoning.interpreters.grammar.cursor import Cursor
from edge_vla_reasoning.interpreters.grammar.syntax import Modifier
from edge_vla_reasoning.interpreters.grammar.tags import Tag
from edge_vla_reasoning.interpreters.grammar.words import distance


def measure(c: Cursor) -> Modifier | None:
    """How far: "by 5 cm", or with no amount "a little"."""
    c.take_value(Tag.PAIR, "by")
    c.skip(Tag.HEDGE)
    if slight := c.take_longest(Tag.SLIGHT):
        return Modifier("measure", amount=0.0 if slight.tags[Tag.SLIGHT] == "none" else None)
    length_m = distance(c)
    return None if length_m is None else Modifier("measure", amount=float(length_m))


def turn(c: Cursor) -> Modifier | None:
    """An angle or a sense of rotation. The value is the sign, or "" if none was said."""
    if c.peek(Tag.PARTICIPLE, Tag.GERUND) and "turn" in c.longest().tags.values():
        c.advance(c.longest())
        c.take(Tag.IT)
    c.take_value(Tag.PAIR, "by")
    c.skip(Tag.HEDGE)
    sign, degrees = c.take(Tag.SPIN), None
    if whole := c.take(Tag.TURN):
        degrees = float(whole.tags[Tag.TURN])
    elif (value := c.attempt(_signed_angle)) is not None:
        degrees = value
    sign = sign or c.take(Tag.SPIN)
    if sign is None and degrees is None:
        return None
    return Modifier("turn", value=sign.tags[Tag.SPIN] if sign else "", amount=degrees)


def _signed_angle(c: Cursor) -> float | None:
    sign = -1 if c.take(Tag.MINUS) else 1
    value, unit = number(c), c.take(Tag.ANGLE)
    return sign * float(value) * float(unit.tags[Tag.ANGLE]) if value is not None and unit else None
