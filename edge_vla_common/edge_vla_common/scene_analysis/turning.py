"""Measures how far an entity has turned about the vertical, from its outline before and after.

An outline is compared as its support function: its extent from the centroid in each direction.
"""

from math import remainder, tau

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity

_ANGLES_RAD = np.radians(np.arange(360.0))
# A mismatch is the root mean square difference between two support functions.
_SAME_SHAPE_M = 0.0012  # Two views of one outline may have this mismatch, as pixels fall.
_SAME_SHAPE_FRACTION = 0.04  # Of the mean radius. It replaces that mismatch for a large entity.
_CHANGED_SHAPE = 4.0  # This multiple of it means that the outlines differ at every angle.
_NOISE_M = 0.0003  # A smaller rise in the mismatch does not tell two nearby angles apart.
_NEARBY_RAD = np.radians(20)


class OutlineMatch:
    """How well an entity's later outline matches its earlier one, at each angle of turn."""

    def __init__(self, before: Entity, after: Entity) -> None:
        old_m, new_m = _extents_m(before), _extents_m(after)
        self._slack_m = max(_SAME_SHAPE_M, _SAME_SHAPE_FRACTION * float(old_m.mean()))
        # The standard deviation ignores an outline that is larger all round.
        self._mismatches_m = np.array([(new_m - np.roll(old_m, i)).std() for i in range(360)])
        self._is_possible = self._mismatches_m <= self._mismatches_m.min() + self._slack_m

    @property
    def is_same_shape(self) -> bool:
        return bool(self._mismatches_m.min() < _CHANGED_SHAPE * self._slack_m)

    @property
    def shows_heading(self) -> bool:
        """False for a round outline, and for one that has changed."""
        return self.is_same_shape and not self._is_possible.all()

    def shows_turn(self, turn_rad: float) -> bool:
        """Whether the outlines tell this turn from none. Those of a cube do not, for 90 degrees."""
        return self.shows_heading and (abs(turn_rad) <= _NEARBY_RAD or not self._is_possible[0])

    def turn_rad(self, expected_rad: float) -> float:
        """Of the turns that fit the outlines, the one that is nearest to the expected one."""
        if not self.shows_heading:
            return expected_rad
        offsets_rad = _wrapped(_ANGLES_RAD - expected_rad)
        rough_rad = _ANGLES_RAD[np.where(self._is_possible, np.abs(offsets_rad), np.inf).argmin()]
        is_nearby = np.abs(_wrapped(_ANGLES_RAD - rough_rad)) <= _NEARBY_RAD
        least_m = self._mismatches_m[is_nearby].min()
        fits = is_nearby & (self._mismatches_m <= np.hypot(least_m, max(_NOISE_M, least_m / 2)))
        return remainder(expected_rad + float(min(offsets_rad[fits], key=abs)), tau)


def has_heading(entity: Entity) -> bool:
    """Whether an entity's outline shows which way it faces. A round one does not."""
    return OutlineMatch(entity, entity).shows_heading


def _extents_m(entity: Entity) -> FloatArray:
    corners_m = entity.footprint_m - entity.outline.centroid.coords[0]
    directions = np.array([np.cos(_ANGLES_RAD), np.sin(_ANGLES_RAD)])
    return np.asarray((corners_m @ directions).max(axis=0))


def _wrapped(angles_rad: FloatArray) -> FloatArray:
    return (angles_rad + np.pi) % tau - np.pi
