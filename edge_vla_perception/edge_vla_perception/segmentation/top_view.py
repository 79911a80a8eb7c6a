"""The table from straight above, and which of its pixels do not look like the table."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.segmentation import regions
from edge_vla_perception.segmentation.height_map import Surface
from edge_vla_perception.segmentation.regions import Flags, Floats, Indices
from edge_vla_perception.segmentation.shapes import corners_of
from edge_vla_perception.tracking.pictures import CARD_THICKNESS_M

CELL_M = 0.0016
_MAX_REACH_M = 0.8
_TINT_BIN, _BRIGHTNESS_BIN, _BINS = 0.04, 0.08, 48
_DARKEST_SHADOW = 0.35
_BLENDS = 6000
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
        channels=_with_lift(logs, lift),
        known=known,
        differs=known & (differs | (lift > 0.5)),
        foreign=known & (foreign | (lift > 0.5)),
    )


def _with_lift(logs: Floats, lift: Floats) -> Floats:
    channels = np.asarray(cv2.cvtColor(logs, cv2.COLOR_RGB2RGBA), np.float32)
    channels[..., 3] = lift / 2
    return channels


def _compare_with_table(logs: Floats, known: Flags) -> tuple[Flags, Flags]:
    """The table's colours are those found all around its margin, however many they are."""
    rows, columns = (3 * each for each in np.nonzero(known[::3, ::3]))
    if not len(rows):
        return known, known
    colors = logs[rows, columns]
    middle = np.median(colors, axis=0)
    bins = _bins_of(logs, middle)
    x, y = ((each - each.mean()) / (each.std() + 1) for each in (columns, rows))
    sectors = ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * _SECTORS).astype(int) % _SECTORS
    radii, samples = np.hypot(x, y), bins[rows, columns]
    used, numbers = np.unique(samples, return_inverse=True)
    places = np.column_stack(np.unravel_index(used, (_BINS,) * 3))
    tree = cKDTree(places)
    pairs = tree.sparse_distance_matrix(tree, 1, p=np.inf, output_type="ndarray")
    votes = np.zeros(len(used), int)
    for sector in np.unique(sectors):
        inside = sectors == sector
        margin = numbers[inside][radii[inside] >= np.percentile(radii[inside], 70)]
        counts = np.bincount(margin, minlength=len(used))
        votes += np.bincount(pairs["i"], counts[pairs["j"]], len(used)) > 0.02 * len(margin)
    accepted = votes >= min(0.4 * _SECTORS, votes.max())

    # The table also shows blends of its colours, where they meet, and all of these in shadow.
    random = np.random.default_rng(0)
    plain = regions.from_log_colors(colors[accepted[numbers]])
    one, other = plain[random.integers(len(plain), size=(2, _BLENDS))]
    blends = one + (other - one) * random.uniform(-1, 2, (_BLENDS, 1)).clip(0, 1)
    shaded = blends * random.uniform(_DARKEST_SHADOW, 1, (_BLENDS, 1))
    lit, in_any_light = np.zeros((2, _BINS, _BINS, _BINS), dtype=bool)
    lit.ravel()[used[accepted]] = True
    lit.ravel()[_bins_of(regions.log_colors(blends), middle)] = True
    in_any_light.ravel()[_bins_of(regions.log_colors(shaded), middle)] = True
    in_any_light = ndimage.maximum_filter(in_any_light | lit, 5)
    return ~ndimage.maximum_filter(lit, (1, 1, 3)).ravel()[bins], ~in_any_light.ravel()[bins]


def _bins_of(logs: Floats, middle: Floats) -> Indices:
    """Each colour's cell in a cube of two tints and brightness around ``middle``."""
    red, green, blue = (logs[..., channel] - middle[channel] for channel in range(3))
    bins = np.zeros(red.shape, np.float32)
    for steps in ((red - green) / _TINT_BIN, (blue - green) / _TINT_BIN, green / _BRIGHTNESS_BIN):
        steps += (_BINS + 1) / 2  # In place, since a new array costs more than the arithmetic.
        bins *= _BINS
        bins += np.floor(steps.clip(0, _BINS - 1, out=steps), out=steps)
    return bins.astype(np.intp)
