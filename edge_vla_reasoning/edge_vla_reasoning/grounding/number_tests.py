"""Whether a number is even, prime, greater than another and so on."""

from fractions import Fraction
from math import isqrt

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.interpreters.grammar.commands import NumberTest

_MAX_PRIME = 10**10


def passes(number: Fraction, test: NumberTest) -> bool:
    if test.test == "prime":
        if number > _MAX_PRIME:
            raise EdgeVlaError(ErrorCode.UNSUPPORTED, f"I cannot tell whether {number} is prime.")
        whole = number.denominator == 1 and number > 1
        return whole and all(number % divisor for divisor in range(2, isqrt(int(number)) + 1))
    if test.test.endswith(("digit", "digits")):
        return number.denominator == 1 and len(str(abs(number))) == int(test.test[0])
    return {
        "nearest": True,  # Only the other numbers can say.
        "even": number % 2 == 0,
        "odd": number % 2 == 1,
        ">": number > test.operand,
        "<": number < test.operand,
        "=": number == test.operand,
        "multiple": test.operand != 0 and number % test.operand == 0,
    }[test.test]
