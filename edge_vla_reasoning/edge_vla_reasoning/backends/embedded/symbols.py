"""Matches descriptions of a letter or a number, such as "the odd number", with what is printed."""

from collections.abc import Sequence
from fractions import Fraction
from math import isqrt

from edge_vla_common.types.description import Description, NumberTest
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.refusals import not_understood, unsupported
from edge_vla_reasoning.spelling import words_of

_LOOK_ALIKE_MARGIN = 2.5  # In logits. Characters that score closer than this are not told apart.
_MAX_PRIME = 10**10


def match_symbols(
    wanted: Description, among: Sequence[Entity], reader: EntityReader
) -> list[Entity]:
    """The entities that show the letter or number asked for. If none is asked for, all of them."""
    if not wanted.shows_symbol:
        return list(among)
    code = wanted.letter or str(wanted.number)
    raised = (e for e in among if wanted.only_form and not (e.is_flat or wanted.number_tests))
    if coded := [e for e in raised if reader.share_read(code, e)]:  # "Bin A" may say "KIT A".
        return coded
    if len(wanted.letter) == 1:
        return _showing_character(wanted.letter, among, reader)
    if wanted.letter:
        return _cards_first([e for e in among if reader.glyph(e) in set(wanted.letter)])
    if wanted.name and not wanted.only_form:  # The number is a part of a name: "route 66".
        if wanted.number is None:
            raise not_understood(f'I cannot work out "{wanted.text}".')
        return [each for each in among if str(wanted.number) in words_of(reader.printed(each))]
    if wanted.number in range(10) and not wanted.number_tests and not wanted.form:
        return _showing_character(str(wanted.number), among, reader)
    numbers = {
        entity: number
        for entity in among
        if (number := reader.number(entity)) is not None
        and wanted.number in (None, number)
        and all(_passes(number, test) for test in wanted.number_tests)
    }
    found = list(numbers) if wanted.form else _cards_first(list(numbers))
    for test in wanted.number_tests:
        if test.test == "nearest" and found:
            gaps = {entity: abs(numbers[entity] - test.operand) for entity in found}
            found = [entity for entity in found if gaps[entity] == min(gaps.values())]
    return found


def _showing_character(wanted: str, among: Sequence[Entity], reader: EntityReader) -> list[Entity]:
    """The entities that may show a character. If an O and a 0 cannot be told apart, both match."""
    leads = {entity: reader.glyph_lead(wanted, entity) for entity in among}
    found = _cards_first([entity for entity in among if leads[entity] > -_LOOK_ALIKE_MARGIN])
    best = max((leads[entity] for entity in found), default=0.0)
    return [each for each in found if leads[each] > min(best - _LOOK_ALIKE_MARGIN, 0.0)]


def _passes(number: Fraction, test: NumberTest) -> bool:
    if test.test == "prime":
        if number > _MAX_PRIME:
            raise unsupported(f"I cannot tell whether {number} is prime.")
        is_integer_above_one = number.denominator == 1 and number > 1
        return is_integer_above_one and all(
            number % divisor for divisor in range(2, isqrt(int(number)) + 1)
        )
    if test.test.endswith(("digit", "digits")):
        return number.denominator == 1 and len(str(abs(number))) == int(test.test[0])
    return {
        "nearest": True,  # It is applied afterwards, to all the numbers that pass.
        "even": number % 2 == 0,
        "odd": number % 2 == 1,
        ">": number > test.operand,
        "<": number < test.operand,
        "=": number == test.operand,
        "multiple": test.operand != 0 and number % test.operand == 0,
    }[test.test]


def _cards_first(entities: list[Entity]) -> list[Entity]:
    """Only the flat entities, if there are any."""
    return [entity for entity in entities if entity.is_flat] or entities
