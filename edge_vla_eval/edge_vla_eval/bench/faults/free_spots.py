"""Finds a free spot to move an object or a card to during a trial, keeping the task feasible."""

import math
from collections.abc import Mapping

import numpy as np
from shapely.geometry import box

from edge_vla_common.geometry.transforms import FloatArray, yaw_of
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import WORK_AREA_M
from edge_vla_sim.worlds.layout import stand

_MAX_TRIES = 200
_OBJECT_GAP_M = 0.05  # Leaves room for a finger.
_CARD_GAP_M = 0.015
_MAX_TURN_DEG = 20.0


def draw_free_spot(
    name: str,
    bodies: Mapping[str, Body],
    distances_m: tuple[float, float],
    random: np.random.Generator,
    axis: FloatArray | None = None,
) -> Body | None:
    """Return the named body, moved by a random distance in a range. None if no spot is free.

    With ``axis`` (x, y), it moves either way along that axis and keeps its yaw. Otherwise it moves
    in any direction and turns a little.
    """
    body = bodies[name]
    others = [other for other in bodies.values() if other is not body]
    for _ in range(_MAX_TRIES):
        if axis is None:
            heading = random.uniform(0, math.tau)
            turn_deg = random.uniform(-_MAX_TURN_DEG, _MAX_TURN_DEG)
        else:
            heading, turn_deg = math.atan2(axis[1], axis[0]) + math.pi * random.integers(2), 0.0
        step_m = random.uniform(*distances_m) * np.array([math.cos(heading), math.sin(heading)])
        x, y = body.center_m[:2] + step_m
        yaw_deg = math.degrees(yaw_of(body.to_base)) + turn_deg
        moved_body = stand(body.thing.model_copy(update={"yaw_deg": yaw_deg}), (x, y))
        if box(*WORK_AREA_M).covers(moved_body.footprint) and all(
            _has_clearance(moved_body, each) for each in others
        ):
            return moved_body
    return None


def _has_clearance(body: Body, other: Body) -> bool:
    gap_m = _CARD_GAP_M if other.is_card else _OBJECT_GAP_M
    return bool(body.footprint.distance(other.footprint) >= gap_m)
