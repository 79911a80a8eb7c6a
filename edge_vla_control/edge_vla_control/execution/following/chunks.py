"""Receives a policy's action chunks, validates them, and splits them where the fingers must move.

A chunk is a table with one row per time step: joint positions, and whether the fingers are closed.
"""

import itertools
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.chunks import MAX_CHUNK_ROWS, MAX_CHUNK_S, Chunk
from edge_vla_common.types.scene import Scene
from edge_vla_control.model.limits import Limits

_SHORTEST_PERIOD_S = 0.001  # The shortest time between two rows.
_MAX_EXCESS_RAD = 1.0  # A row may never exceed a joint limit by more, wherever the arm starts.


@dataclass(frozen=True, eq=False)
class Segment:
    """Consecutive rows of a chunk that share one state of the fingers."""

    points_rad: FloatArray  # The joints at the segment's start, followed by its rows.
    period_s: float  # The time between two points.
    grips: bool  # Whether the fingers are closed.
    # When the arm was at the first point. Only a chunk's first segment has this time.
    begun_s: float | None


def rejection_error(reason: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.GUARD_REJECTED, f"The policy was stopped: {reason}.")


def split_chunk(
    chunk: Chunk, names: Sequence[str], limits: Limits, jump_margin_rad: float
) -> list[Segment]:
    """Split a chunk, or raise ``GUARD_REJECTED`` if it is malformed or breaks the limits."""
    _check_format(chunk, len(names))
    columns = chunk.joint_names or tuple(names)
    if sorted(columns) != sorted(names):
        raise rejection_error(f"its chunk must name the joints {', '.join(names)}, or none")
    order = [columns.index(name) for name in names]
    points = np.vstack([chunk.origin_rad, chunk.positions_rad])[:, order]
    steps = np.abs(np.diff(points, axis=0))
    jumps = np.argwhere(steps > limits.velocity_rad_s * chunk.period_s + jump_margin_rad)
    if len(jumps):
        row, joint = jumps[0]
        raise rejection_error(
            f"{names[joint]} would jump by {steps[row, joint]:.3g} rad in row {row} of its chunk. "
            "Check the action space, rate and joint order in its mapping"
        )
    excess_rad = np.abs(points - np.clip(points, limits.lower_rad, limits.upper_rad))
    # An arm that starts outside its limits may move back inside.
    is_exceeded = (excess_rad > np.minimum(excess_rad[0], _MAX_EXCESS_RAD) + 1e-6).any(axis=0)
    if is_exceeded.any():
        raise rejection_error(f"{names[int(is_exceeded.argmax())]} would pass its position limit")
    boundaries = [0, *(np.flatnonzero(np.diff(chunk.grips)) + 1), len(chunk.grips)]
    segments = []
    for first, end in itertools.pairwise(boundaries):
        grips, begun_s = bool(chunk.grips[first]), None if first else chunk.observed_s
        segments.append(Segment(points[first : end + 1], chunk.period_s, grips, begun_s))
    return segments


def _check_format(chunk: Chunk, joint_count: int) -> None:
    rows = len(chunk.grips)
    shapes = (chunk.origin_rad.shape, chunk.positions_rad.shape)
    if not 0 < rows <= MAX_CHUNK_ROWS or shapes != ((joint_count,), (rows, joint_count)):
        raise rejection_error(
            f"a chunk needs an origin and 1 to {MAX_CHUNK_ROWS} rows of {joint_count} joints"
        )
    numbers = (chunk.observed_s, chunk.period_s, chunk.origin_rad, chunk.positions_rad)
    if not all(np.isfinite(each).all() for each in numbers):
        raise rejection_error("its chunk holds a number that is not finite")
    if chunk.period_s < _SHORTEST_PERIOD_S or rows * chunk.period_s > MAX_CHUNK_S + 1e-6:
        raise rejection_error(
            f"a chunk's rows must be {_SHORTEST_PERIOD_S:g} s or more apart, "
            f"and last at most {MAX_CHUNK_S:g} s"
        )


class ChunkInbox:
    """Passes chunks to the thread that moves the arm. A new chunk replaces one that still waits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._chunk: Chunk | None = None
        self._scene: Scene | None = None
        self._left_s = 0.0
        self._received_at = time.monotonic()

    def put(self, chunk: Chunk | None, scene: Scene | None = None) -> float:
        """Store a chunk (None is only a keep-alive), and return the seconds of motion left."""
        with self._lock:
            self._received_at = time.monotonic()
            if chunk:
                self._chunk, self._scene = chunk, scene or self._scene
            return math.inf if self._chunk else self._left_s

    def take(self) -> Chunk | None:
        with self._lock:
            if self._chunk:
                self._left_s = math.inf
            chunk, self._chunk = self._chunk, None
            return chunk

    def take_scene(self) -> Scene | None:
        with self._lock:
            scene, self._scene = self._scene, None
            return scene

    def report(self, left_s: float) -> None:
        """Set the seconds of motion left. Infinity means that no new chunk is wanted yet."""
        with self._lock:
            self._left_s = left_s

    @property
    def silence_s(self) -> float:
        return time.monotonic() - self._received_at
