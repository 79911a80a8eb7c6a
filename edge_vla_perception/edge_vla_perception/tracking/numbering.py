"""The ids that new entities get."""

import math
from collections.abc import Mapping, Sequence
from itertools import count

from edge_vla_common.types.scene import Entity

_REACH_M = 0.03
_MAX_ID = 2**30

Tops = Mapping[int, Sequence[float]]
"""By id, the x, y and z of the middle of a thing's top."""


def describe_first_ids(tops_m: Tops) -> str:
    """As the parameter ``first_ids`` has them."""
    return ", ".join(f"{number} {x:.4f} {y:.4f} {z:.4f}" for number, (x, y, z) in tops_m.items())


def parse_first_ids(text: str) -> Tops:
    """Raises `ValueError`."""
    rows = [each.split() for each in text.split(",") if each.strip()]
    if not all(len(row) == 4 and row[0].isdigit() and 0 < int(row[0]) < _MAX_ID for row in rows):
        raise ValueError("give each thing as an id from 1, then x, y and z, with commas between")
    return {int(row[0]): [float(each) for each in row[1:]] for row in rows}


class Numbering:
    """Counts up, except that a thing which appears at an expected place gets that place's id."""

    def __init__(self, expected_m: Tops) -> None:
        self._expected_m = dict(expected_m)
        self._next = count(max(expected_m, default=0) + 1)

    def ids_for(self, entities: Sequence[Entity]) -> list[int]:
        gaps = sorted(
            (math.dist((*entity.center_m[:2], entity.top_z_m), top_m), index, number)
            for index, entity in enumerate(entities)
            for number, top_m in self._expected_m.items()
        )
        taken: dict[int, int] = {}
        for gap_m, index, number in gaps:
            if gap_m < _REACH_M and index not in taken and number in self._expected_m:
                taken[index] = number
                del self._expected_m[number]
        return [taken.get(index) or next(self._next) for index in range(len(entities))]
