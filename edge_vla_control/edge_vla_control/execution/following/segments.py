"""Validates a policy's chunk, and splits it into segments wherever the fingers must move."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.chunks import MAX_CHUNK_ROWS, MAX_CHUNK_S, Chunk
from edge_vla_control.model.limits import Limits

_SHORTEST_PERIOD_S = 0.001  # Between two rows.
_FAR_OUT_RAD = 1.0  # No row may be further beyond a joint limit, wherever the arm starts.


@dataclass(frozen=True, eq=False)
class Segment:
    """Consecutive rows of a chunk that share one state of the fingers.

    Attributes:
        points_rad: The joints at the segment's start, followed by its rows.
        period_s: The time between two points.
        grips: Whether the fingers are closed.
        begun_s: The time at which the arm was at the start, if it may have moved on since.
    """

    points_rad: FloatArray
    period_s: float
    grips: bool
    begun_s: float | None


def refused(reason: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.GUARD_REJECTED, f"The policy was stopped: {reason}.")


def split_chunk(
    chunk: Chunk, names: Sequence[str], limits: Limits, jump_margin_rad: float
) -> list[Segment]:
    """Split a chunk, or raise ``GUARD_REJECTED`` if it is malformed or breaks the limits."""
    _check_form(chunk, len(names))
    columns = chunk.joint_names or tuple(names)
    if sorted(columns) != sorted(names):
        raise refused(f"its chunk must name the joints {', '.join(names)}, or none")
    order = [columns.index(name) for name in names]
    points = np.vstack([chunk.origin_rad, chunk.positions_rad])[:, order]
    steps = np.abs(np.diff(points, axis=0))
    jumps = np.argwhere(steps > limits.velocity_rad_s * chunk.period_s + jump_margin_rad)
    if len(jumps):
        row, joint = jumps[0]
        raise refused(
            f"{names[joint]} would jump by {steps[row, joint]:.3g} rad in row {row} of its chunk. "
            "Check the action space, rate and joint order in its mapping"
        )
    beyond = np.abs(points - np.clip(points, limits.lower_rad, limits.upper_rad))
    # An arm that starts outside its limits may move back inside.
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
