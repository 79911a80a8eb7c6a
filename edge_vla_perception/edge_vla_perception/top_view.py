"""The table from straight above, and which of its pixels do not look like the table."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from edge_vla_common.geometry import FloatArray
from edge_vla_perception import regions
from edge_vla_perception.pictures import CARD_THICKNESS_M
from edge_vla_perception.regions import Flags, Floats
from edge_vla_perception.shapes import corners_of
from edge_vla_perception.surface import Surface

CELL_M = 0.0016
_MAX_REACH_M = 0.8
_TINT_BIN, _BRIGHTNESS_BIN, _BINS = 0.04, 0.08, 48
_SHADOW_BINS = 13
_SECTORS = 16
_MIN_LIFT_M = 0.0006


@dataclass(frozen=True, eq=False, kw_only=True)
class TopView:
    """A grid whose columns run along x and whose rows run along y.

    Attributes:
        origin_m: x and y of the first cell.
        channels: Red, green and blue in `regions.log_colors`, and the lift of a card where the
            depth is fine enough to show it.
        known: Seen, and at the table's level.
        differs: Unlike the table, though perhaps only by a shadow.
        foreign: Unlike the table in any light.
    """

    origin_m: FloatArray
    channels: Floats
    known: Flags
    differs: Flags
    foreign: Flags

    def to_table(self, cells: FloatArray) -> FloatArray:
        return np.asarray(self.origin_m + cells * CELL_M)


def build_top_view(surface: Surface, free: Flags) -> TopView:
    """Resample the pixels in ``free``."""
    outline = corners_of(surface.table.buffer(0.04, join_style=2))
    middle = np.median(surface.points_m[::8, ::8, :2][surface.level[::8, ::8]], axis=0)
    low = np.maximum(outline.min(axis=0), middle - _MAX_REACH_M)
    high = np.minimum(outline.max(axis=0), middle + _MAX_REACH_M)
    size = tuple(np.maximum((high - low) / CELL_M, 16).astype(int).tolist())
    square = np.array([(0, 0), (30, 0), (30, 30), (0, 30)]) + (middle - low) / CELL_M
    in_image = surface.project(low + square * CELL_M, CARD_THICKNESS_M)
    to_view = cv2.getPerspectiveTransform(in_image.astype(np.float32), square.astype(np.float32))

    # Pixels finer than the cells are averaged, not skipped.
    blur_px = 0.5 * CELL_M / surface.pixel_m
    rgb = cv2.warpPerspective(cv2.GaussianBlur(surface.rgb, (0, 0), blur_px), to_view, size)
    clear = regions.shrink(free, max(2, round(2 * blur_px))) * np.uint8(255)
    known = cv2.warpPerspective(clear, to_view, size) == 255
    known &= regions.polygon_mask((outline - low) / CELL_M, known.shape).in_image(*size)
    logs = regions.log_colors(rgb)
    differs, foreign = _compare_with_table(logs, known)
    lift = np.zeros(known.shape, np.float32)
    if surface.noise_m < _MIN_LIFT_M / 4:
        lifted = cv2.medianBlur((surface.height_m > _MIN_LIFT_M) * np.uint8(255), 5)
        lift = cv2.warpPerspective(lifted, to_view, size).astype(np.float32) / 255
    return TopView(
        origin_m=low,
        channels=cv2.merge([logs, lift / 2]),
        known=known,
        differs=known & (differs | (lift > 0.5)),
        foreign=known & (foreign | (lift > 0.5)),
    )


def _compare_with_table(logs: Floats, known: Flags) -> tuple[Flags, Flags]:
    """The table's colours are those found all around its margin, however many they are."""
    if not known[::2, ::2].any():
        return known, known
    red, green, blue = cv2.split(logs)
    bins = np.zeros(known.shape, np.int32)
    for values, width in ((red - green, _TINT_BIN), (blue - green, _TINT_BIN), (green, 0.0)):
        middle = np.median(values[::2, ::2][known[::2, ::2]])
        steps = (values - middle) / (width or _BRIGHTNESS_BIN) + (_BINS + 1) / 2
        bins = bins * _BINS + np.clip(steps, 0, _BINS - 1).astype(np.int32)

    rows, columns = np.nonzero(known[::2, ::2])
    x, y = ((each - each.mean()) / (each.std() + 1) for each in (columns, rows))
    sectors = ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * _SECTORS).astype(int) % _SECTORS
    radii, samples = np.hypot(x, y), bins[2 * rows, 2 * columns]
    votes = np.zeros((_BINS,) * 3, np.uint8)
    counts = np.zeros((_BINS,) * 3, np.float32)
    for sector in np.unique(sectors):
        inside = sectors == sector
        margin = samples[inside][radii[inside] >= np.percentile(radii[inside], 70)]
        counts.ravel()[:] = np.bincount(margin, minlength=_BINS**3)
        votes += _box_sum(counts) > 0.015 * len(margin)
    is_table = votes >= min(0.4 * _SECTORS, votes.max())
    is_table = ndimage.maximum_filter(is_table, (1, 1, 3))
    # In shadow the table is darker and, lit from elsewhere, slightly off in tint.
    in_any_light = is_table.copy()
    for shift in range(1, _SHADOW_BINS):
        in_any_light[..., :-shift] |= is_table[..., shift:]
    in_any_light = ndimage.maximum_filter(in_any_light, (5, 5, 5))
    return ~is_table.ravel()[bins], ~in_any_light.ravel()[bins]


def _box_sum(counts: Floats) -> Floats:
    for axis in range(3):
        counts = counts + np.roll(counts, 1, axis) + np.roll(counts, -1, axis)
    return counts
