"""Where a thing may be put during a trial, so that the task stays possible."""

import math
from collections.abc import Mapping

import numpy as np
from shapely.geometry import box

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.worlds.cell import WORK_AREA_M
from edge_vla_sim.worlds.layout import Body, stand
from edge_vla_sim.worlds.scene import Card

_TRIES = 200
_FINGER_ROOM_M = 0.05
_CARD_GAP_M = 0.015
_TURN_DEG = 20.0


def shifted(
    name: str,
    bodies: Mapping[str, Body],
    distances_m: tuple[float, float],
    random: np.random.Generator,
    axis: FloatArray | None = None,
) -> Body | None:
    """The thing on a free part of the table, or None if there is none.

    It goes either way along ``axis`` without turning, or else in any direction, turned a little.
    """
    body = bodies[name]
    yaw_deg = math.degrees(math.atan2(body.to_base[1, 0], body.to_base[0, 0]))
    for _ in range(_TRIES):
        if axis is None:
            heading, turn_deg = random.uniform(0, math.tau), random.uniform(-_TURN_DEG, _TURN_DEG)
        else:
            heading, turn_deg = math.atan2(axis[1], axis[0]) + math.pi * random.integers(2), 0.0
        step_m = random.uniform(*distances_m) * np.array([math.cos(heading), math.sin(heading)])
        x, y = body.center_m[:2] + step_m
        place = stand(body.thing.model_copy(update={"yaw_deg": yaw_deg + turn_deg}), (x, y))
        others = (other for other in bodies.values() if other is not body)
        if box(*WORK_AREA_M).covers(place.footprint) and all(_is_clear(place, e) for e in others):
            return place
    return None


def _is_clear(place: Body, other: Body) -> bool:
    gap_m = _CARD_GAP_M if isinstance(other.thing, Card) else _FINGER_ROOM_M
    return bool(place.footprint.distance(other.footprint) >= gap_m)
