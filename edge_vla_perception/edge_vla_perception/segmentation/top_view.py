"""Resamples the image to a view from straight above, and separates the table from what is on it.

Flat objects are found in this view, where a rectangle has right angles from any camera pose.
"""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage, PixelIndices
from edge_vla_perception.imaging.polygons import corners_of
from edge_vla_perception.measurement.entities import FLAT_THICKNESS_M, TABLE_MARGIN_M
from edge_vla_perception.measurement.height_map import HeightMap

CELL_M = 0.0016
"""The side of one cell of the top view."""
_MAX_HALF_WIDTH_M = 0.8  # Limits the view's size on a very large table.
_CHROMA_BIN, _BRIGHTNESS_BIN, _BINS = 0.04, 0.08, 48  # Bin sizes and count, in log colour.
_DARKEST_SHADOW = 0.35  # As a fraction of the brightness in full light.
_BLEND_SAMPLES = 6000
_SECTORS = 16
_MIN_RELIEF_M = 0.0006  # Nearly noise-free depth shows a card as a step of at least this.


class TopView:
    """A grid on the table, whose columns run along x and whose rows run along y.

    Attributes:
        origin_m: x and y of the first cell, in the base frame.
        channels: Log red, green and blue, and a fourth channel that is 0.5 where depth is fine
            enough to show a card's thickness.
        visible: Cells that are in view and at the table's height.
        off_color: Cells whose colour is not the table's in full light. This includes shadows.
        foreground: Cells whose colour is not the table's in any light.
    """

    def __init__(self, height_map: HeightMap, uncovered: BoolImage) -> None:
        """Build the view from the pixels that no raised object covers."""
        outline = corners_of(height_map.table_outline.buffer(TABLE_MARGIN_M, join_style="mitre"))
        middle = np.median(height_map.points_m[::8, ::8, :2][height_map.at_table[::8, ::8]], axis=0)
        self.origin_m = min_xy_m = np.maximum(outline.min(axis=0), middle - _MAX_HALF_WIDTH_M)
        max_xy_m = np.minimum(outline.max(axis=0), middle + _MAX_HALF_WIDTH_M)
        size = tuple(np.maximum((max_xy_m - min_xy_m) / CELL_M, 16).astype(int).tolist())
        # Any square on the table gives the homography from the image to the grid.
        square = np.array([(0, 0), (30, 0), (30, 30), (0, 30)]) + (middle - min_xy_m) / CELL_M
        in_image = height_map.project(min_xy_m + square * CELL_M, FLAT_THICKNESS_M)
        to_view = cv2.getPerspectiveTransform(in_image.astype("f4"), square.astype("f4"))

        blur_px = 0.5 * CELL_M / height_map.pixel_m  # Prevents aliasing.
        rgb = cv2.warpPerspective(cv2.GaussianBlur(height_map.rgb, (0, 0), blur_px), to_view, size)
        uncovered_core = masks.erode(uncovered, max(2, round(2 * blur_px))) * np.uint8(255)
        self.visible: BoolImage = cv2.warpPerspective(uncovered_core, to_view, size) == 255
        self.visible &= masks.from_polygon((outline - min_xy_m) / CELL_M, rgb.shape).in_image(*size)
        log_colors = colors.to_log(rgb)
        off_color, foreground = _subtract_background(log_colors, self.visible)
        relief = np.zeros(self.visible.shape, np.float32)
        if height_map.noise_m < _MIN_RELIEF_M / 4:
            raised_pixels = cv2.medianBlur((height_map.height_m > _MIN_RELIEF_M) * np.uint8(255), 5)
            relief = cv2.warpPerspective(raised_pixels, to_view, size).astype(np.float32) / 255
        self.channels: FloatImage = cv2.merge([log_colors, relief / 2])
        self.off_color: BoolImage = self.visible & (off_color | (relief > 0.5))
        self.foreground: BoolImage = self.visible & (foreground | (relief > 0.5))


def sample(image: FloatImage | BoolImage, cells: FloatArray) -> FloatImage:
    """Interpolate an image at positions (..., 2). Outside the image the value is 0."""
    flat = cells.reshape(-1, 2)
    # OpenCV takes at most 32767 positions in a row.
    padded = np.zeros((len(flat) // 1024 + 1, 1024, 2), np.float32)
    padded.reshape(-1, 2)[: len(flat)] = flat
    source = image.view(np.uint8) if image.dtype == bool else image
    values = cv2.remap(source, padded, None, cv2.INTER_LINEAR).reshape(-1, *image.shape[2:])
    return np.asarray(values[: len(flat)].reshape(*cells.shape[:-1], *image.shape[2:]))


def _subtract_background(log_colors: FloatImage, visible: BoolImage) -> tuple[BoolImage, BoolImage]:
    """Return `TopView.off_color` and `TopView.foreground`.

    The table may have any number of colours. A colour is the table's if it occurs near the
    table's edge in many directions from the centre.
    """
    rows, columns = (3 * each for each in np.nonzero(visible[::3, ::3]))
    if not len(rows):
        return visible, visible
    samples = log_colors[rows, columns]
    median = np.median(samples, axis=0)
    bins = _histogram_bins(log_colors, median)
    x, y = ((each - each.mean()) / (each.std() + 1) for each in (columns, rows))
    sectors = ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * _SECTORS).astype(int) % _SECTORS
    radii = np.hypot(x, y)
    used_bins, bin_of_sample = np.unique(bins[rows, columns], return_inverse=True)
    tree = cKDTree(np.column_stack(np.unravel_index(used_bins, (_BINS,) * 3)))
    adjacent = tree.sparse_distance_matrix(tree, 1, p=np.inf, output_type="ndarray")
    votes = np.zeros(len(used_bins), int)
    for sector in np.unique(sectors):
        inside = sectors == sector
        outer = bin_of_sample[inside][radii[inside] >= np.percentile(radii[inside], 70)]
        counts = np.bincount(outer, minlength=len(used_bins))
        votes += np.bincount(adjacent["i"], counts[adjacent["j"]], len(used_bins)) > 0.02 * len(
            outer
        )
    is_table = votes >= min(0.4 * _SECTORS, votes.max())

    # Add blends of the table's colours, which occur where they meet, and all of these in shadow.
    random = np.random.default_rng(0)
    table_rgb = colors.from_log(samples[is_table[bin_of_sample]])
    one, other = table_rgb[random.integers(len(table_rgb), size=(2, _BLEND_SAMPLES))]
    # Clipping leaves two thirds of the samples as unblended table colours.
    blends = one + (other - one) * random.uniform(-1, 2, (_BLEND_SAMPLES, 1)).clip(0, 1)
    shaded = blends * random.uniform(_DARKEST_SHADOW, 1, (_BLEND_SAMPLES, 1))
    in_full_light, in_any_light = np.zeros((2, _BINS, _BINS, _BINS), dtype=bool)
    in_full_light.ravel()[used_bins[is_table]] = True
    in_full_light.ravel()[_histogram_bins(colors.to_log(blends), median)] = True
    in_any_light.ravel()[_histogram_bins(colors.to_log(shaded), median)] = True
    in_any_light = ndimage.maximum_filter(in_any_light | in_full_light, 5)
    return ~ndimage.maximum_filter(in_full_light, (1, 1, 3)).ravel()[bins], ~in_any_light.ravel()[
        bins
    ]


def _histogram_bins(log_colors: FloatImage, center: FloatImage) -> PixelIndices:
    """Each colour's flat index in a 3-D histogram of chroma and brightness around ``center``."""
    red, green, blue = (log_colors[..., channel] - center[channel] for channel in range(3))
    bins = np.zeros(red.shape, np.float32)
    axes = (red - green) / _CHROMA_BIN, (blue - green) / _CHROMA_BIN, green / _BRIGHTNESS_BIN
    for steps in axes:
        steps += (_BINS + 1) / 2  # In place, since a new array costs more than the arithmetic.
        bins *= _BINS
        bins += np.floor(steps.clip(0, _BINS - 1, out=steps), out=steps)
    return bins.astype(np.intp)
