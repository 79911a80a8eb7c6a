"""Checking a chunk, and cutting it where the fingers must move."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.chunks import MAX_CHUNK_ROWS, MAX_CHUNK_S, Chunk
from edge_vla_control.model.limits import Limits

_SHORTEST_PERIOD_S = 0.001
_FAR_OUT_RAD = 1.0


@dataclass(frozen=True, eq=False)
class Segment:
    """Rows that share one state of the fingers.

    Attributes:
        points_rad: Where it starts, and then its rows.
        period_s: The time between them.
        grips: Whether the fingers are closed.
        begun_s: When the arm was at the start, if it may have gone on since.
    """

    points_rad: FloatArray
    period_s: float
    grips: bool
    begun_s: float | None


def refused(reason: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.GUARD_REJECTED, f"The policy was stopped: {reason}.")


def stretches_of(
    chunk: Chunk, names: Sequence[str], limits: Limits, jump_margin_rad: float
) -> list[Segment]:
    """Raise ``GUARD_REJECTED`` for a chunk that no arm with these limits could mean."""
    _check_form(chunk, len(names))
    points = np.vstack([chunk.origin_rad, chunk.positions_rad])
    steps = np.abs(np.diff(points, axis=0))
    jumps = np.argwhere(steps > limits.velocity_rad_s * chunk.period_s + jump_margin_rad)
    if len(jumps):
        row, joint = jumps[0]
        raise refused(
            f"{names[joint]} would jump by {steps[row, joint]:.3g} rad in row {row} of its chunk. "
            "Check the action space, rate and joint order in its mapping"
        )
    beyond = np.abs(points - np.clip(points, limits.lower_rad, limits.upper_rad))
    # An arm that stands outside its limits may come back.
    over = (beyond > np.minimum(beyond[0], _FAR_OUT_RAD) + 1e-6).any(axis=0)
    if over.any():
        raise refused(f"{names[int(over.argmax())]} would pass its position limit")
    cuts = [0, *(np.flatnonzero(np.diff(chunk.grips)) + 1), len(chunk.grips)]
    return [
        Segment(
            points[first : end + 1],
            chunk.period_s,
            bool(chunk.grips[first]),
            None if first else chunk.observed_s,
        )
        for first, end in itertools.pairwise(cuts)
    ]


def _check_form(chunk: Chunk, joints: int) -> None:
    rows = len(chunk.grips)
    shapes = (chunk.origin_rad.shape, chunk.positions_rad.shape)
    if not 0 < rows <= MAX_CHUNK_ROWS or shapes != ((joints,), (rows, joints)):
        raise refused(f"a chunk needs an origin and 1 to {MAX_CHUNK_ROWS} rows of {joints} joints")
    numbers = (chunk.observed_s, chunk.period_s, chunk.origin_rad, chunk.positions_rad)
    if not all(np.isfinite(each).all() for each in numbers):
        raise refused("its chunk holds a number that is not finite")
    if chunk.period_s < _SHORTEST_PERIOD_S or rows * chunk.period_s > MAX_CHUNK_S + 1e-6:
        raise refused(
            f"a chunk's rows must be {_SHORTEST_PERIOD_S:g} s or more apart, "
            f"and last at most {MAX_CHUNK_S:g} s"
        )
