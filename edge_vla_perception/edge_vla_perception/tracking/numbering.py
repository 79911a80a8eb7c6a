"""Allocates entity ids, and reads and writes the parameter ``first_ids``.

A rehearsal runs in a simulated copy of the real scene. It sets ``first_ids`` so that each entity
in the copy gets the id of the real one.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import count

from edge_vla_common.types.scene import Entity

_MAX_DISTANCE_M = 0.03  # The largest distance from an entity's top to its reserved position.
_MAX_ID = 2**30

ReservedIds = Mapping[int, Sequence[float]]
"""For each id, the x, y and z of the centre of an entity's top."""


def describe_first_ids(tops_m: ReservedIds) -> str:
    """Format reserved ids as a value of the parameter ``first_ids``."""
    return ", ".join(f"{number} {x:.4f} {y:.4f} {z:.4f}" for number, (x, y, z) in tops_m.items())


def parse_first_ids(text: str) -> ReservedIds:
    """Parse a value of the parameter ``first_ids``, or raise `ValueError`."""
    rows = [each.split() for each in text.split(",") if each.strip()]
    if not all(len(row) == 4 and row[0].isdigit() and 0 < int(row[0]) < _MAX_ID for row in rows):
        raise ValueError("give each thing as an id from 1, then x, y and z, with commas between")
    return {int(row[0]): [float(each) for each in row[1:]] for row in rows}


class IdCounter:
    """An `IdAllocator` that counts up, but gives each reserved id to the entity at its position."""

    def __init__(self, reserved: ReservedIds) -> None:
        self._reserved = dict(reserved)
        self._next = count(max(reserved, default=0) + 1)

    def __call__(self, entities: Sequence[Entity]) -> list[int]:
        pairs = sorted(
            (math.dist((*entity.center_m[:2], entity.top_z_m), top_m), index, entity_id)
            for index, entity in enumerate(entities)
            for entity_id, top_m in self._reserved.items()
        )
        ids: dict[int, int] = {}
        for distance_m, index, entity_id in pairs:
            if distance_m < _MAX_DISTANCE_M and index not in ids and entity_id in self._reserved:
                ids[index] = entity_id
                del self._reserved[entity_id]
        return [ids.get(index) or next(self._next) for index in range(len(entities))]
