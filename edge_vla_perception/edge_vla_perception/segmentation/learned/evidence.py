"""What depth and colour say about each pixel of the part of an image that SAM looks at."""

from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.measurement.height_map import HeightMap

Window = tuple[slice, slice]

MAX_REACH_M = 0.15
"""How far beyond the visible table a thing may stand, since it hides the table behind it."""
_GRID_PX = 400  # The longer side of a crop, at most. SAM's masks have no finer detail.
_SEAM_BASELINE_M = 0.004  # A pixel is compared with the points this far to either side, or more.
_SEAM_COSINE = 0.85  # A concave bend of more than 32 degrees is a seam.
_MIN_EDGE_STEP = 0.12  # In log colour, across three pixels.
_BACKGROUND_M = 0.25  # The table's own colour and height are medians over a square of this side.
# A mark on the table differs by this much in log colour. Shadows darken it less than that.
_MIN_CHROMA_GAP, _MIN_LIGHTER, _MIN_DARKER = 0.3, 0.3, 1.0
_MIN_MARK_M, _MIN_HOLE_M = 0.004, 0.025  # The narrowest mark and depth hole that may be a thing.


class Evidence:
    """A crop of a height map, scaled down to a grid. Every array has the grid's shape.

    Attributes:
        wanted: The pixels for which masks are sought.
        taken: Pixels that belong to the robot, or to a thing that is known already.
        raised: Measured pixels above the table.
        level: Measured pixels at the table's height.
        seams: Concave creases and the far side of depth steps, which is where things meet.
        on_seams: Pixels near enough to a seam for a border there to follow it.
        well_measured: Measured pixels that are not beside a hole.
        near_seams: Pixels at which a thing may end: near a seam or a hole.
        near_edges: Pixels near a sharp change of colour.
        like_table: Pixels with the colour of the table around them, in light or in shadow.
        unlike_table: Pixels with a clearly different colour.
        over_table: Pixels whose points are above the visible table, clear of its edge.
        before_table: Pixels whose rays go on to meet the visible table.
        out_of_reach: Measured pixels that are too high, too low or too far out to be on a thing.
        at_image_edge: The pixels along the edges of the whole image.
    """

    def __init__(
        self, height_map: HeightMap, window: Window, wanted: BoolImage, taken: BoolImage
    ) -> None:
        self.height_map, self.window = height_map, window
        rows, columns = height_map.depth_m[window].shape
        scale = min(1.0, _GRID_PX / max(rows, columns))
        self.size = max(1, round(columns * scale)), max(1, round(rows * scale))
        self.pixel_m = height_map.pixel_m / scale
        self.wanted, self.taken = self.on_grid(wanted), self.on_grid(taken)
        self.measured: BoolImage = self.on_grid(height_map.measured)
        self.depth_m: FloatImage = self.on_grid(height_map.depth_m)
        self.points_m: FloatImage = self.on_grid(height_map.points_m)
        self.height_m = self.points_m[..., 2]
        rgb = cv2.resize(height_map.rgb[window], self.size, interpolation=cv2.INTER_AREA)
        self.log_colors = colors.to_log(rgb)
        gradient = cv2.morphologyEx(self.log_colors, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        self.near_edges = masks.dilate(colors.max_abs(gradient) > _MIN_EDGE_STEP)
        self.raised: BoolImage = self.measured & (self.height_m > height_map.min_raised_m)
        self.level: BoolImage = self.measured & ~self.raised
        self.seam_px = max(2, self.in_pixels(max(_SEAM_BASELINE_M, 5 * height_map.noise_m)))
        self.seams = self._seams()
        self.on_seams, self.well_measured = masks.dilate(self.seams, 3), masks.erode(self.measured)
        self.near_seams = masks.dilate(self.seams | ~self.measured, self.seam_px)
        table = height_map.visible_table
        self.over_table = self.measured & _is_within(self.points_m, table.buffer(-0.015))
        self.before_table: BoolImage = self.on_grid(table_pixels(height_map))
        self.out_of_reach: BoolImage = self.measured & ~self.on_grid(within_reach(height_map))
        self.level &= ~self.out_of_reach
        bare = self.level & self.before_table
        gaps = self.log_colors - colors.to_log(_background(rgb, bare, self.pixel_m))
        self.like_table: BoolImage = ~is_unlike_table(gaps, chroma_scale=0.5)
        self.unlike_table = is_unlike_table(gaps)
        inner = masks.erode_cropped(np.ones_like(wanted), round(3 / scale))
        self.at_image_edge: BoolImage = ~self.on_grid(inner)

    def on_grid(self, image: NDArray[Any]) -> NDArray[Any]:
        """Crop and scale an array of the whole image."""
        crop = image[self.window]
        rows, columns = (
            ((np.arange(count) + 0.5) * length / count).astype(int)
            for count, length in zip(self.size[::-1], crop.shape, strict=False)
        )
        return np.asarray(crop[rows][:, columns])

    def in_pixels(self, length_m: float) -> int:
        return max(1, round(length_m / self.pixel_m))

    def _seams(self) -> BoolImage:
        noise_m, step = self.height_map.noise_m, self.seam_px
        sigmas = 2 if self.height_map.blurs_edges else 3
        depths = np.pad(np.where(self.measured, self.depth_m, np.nan), step, constant_values=np.nan)
        points = np.pad(self.points_m, ((step, step), (step, step), (0, 0)))
        (columns, rows), seams = self.size, np.zeros_like(self.measured)
        for down, right in ((0, step), (step, 0), (step, step), (step, -step)):
            before, after = (
                np.s_[step + y : step + y + rows, step + x : step + x + columns]
                for y, x in ((-down, -right), (down, right))
            )
            # On a plane, a pixel's depth is the harmonic mean of the depths to either side.
            dips_m = self.depth_m - 2 / (1 / depths[before] + 1 / depths[after])
            concave = self.measured & (dips_m > max(0.0012, sigmas * noise_m))
            middle = self.points_m[concave]
            incoming, outgoing = middle - points[before][concave], points[after][concave] - middle
            lengths = np.linalg.norm(incoming, axis=1) * np.linalg.norm(outgoing, axis=1)
            seams[concave] |= (incoming * outgoing).sum(axis=1) < _SEAM_COSINE * lengths
        if self.height_map.blurs_edges:
            return seams
        # Unsmoothed noise leaves specks, while a real seam is a line, perhaps broken by holes.
        lines = np.zeros_like(seams)
        for part in masks.components(seams | ~self.measured):
            if max(part.inside.shape) > 4 * step:
                lines[part.window] |= part.inside
        return seams & lines


def within_reach(height_map: HeightMap) -> BoolImage:
    """The pixels whose points could be on a thing on the table."""
    is_near = _is_within(height_map.points_m, height_map.table_outline.buffer(MAX_REACH_M))
    is_below = height_map.height_m < -3 * height_map.min_raised_m
    return np.asarray(is_near & ~height_map.occluders & ~is_below)


def table_pixels(height_map: HeightMap) -> BoolImage:
    """The pixels that would show the table if it were bare."""
    outline_m = shapely.get_coordinates(height_map.visible_table)
    return height_map.mask_at(outline_m, 0).in_image(*height_map.depth_m.shape[::-1])


def _is_within(points_m: FloatImage, outline: shapely.Geometry) -> BoolImage:
    """Whether points lie over a polygon, to 5 mm. A raster is much faster than Shapely."""
    if outline.is_empty:
        return np.zeros(points_m.shape[:2], dtype=bool)
    low_m = np.array(outline.bounds[:2], np.float32)
    cells = np.round((shapely.get_coordinates(outline) - low_m) / 0.005).astype(np.int32)
    raster = cv2.fillPoly(np.zeros(cells.max(axis=0)[::-1] + 1, np.uint8), [cells], (1,))
    positions = (points_m[..., :2] - low_m) / np.float32(0.005)
    return np.asarray(cv2.remap(raster, positions, None, cv2.INTER_NEAREST) > 0)


def find_holes(height_map: HeightMap) -> BoolImage:
    """Wide holes in the table's depth, which dark, shiny and clear things leave."""
    holes = masks.opening(~height_map.measured, round(_MIN_HOLE_M / 2 / height_map.pixel_m))
    return holes & table_pixels(height_map) if holes.any() else holes


def find_marks(height_map: HeightMap) -> BoolImage:
    """Pixels on the table that no shadow explains, or that are slightly higher than it."""
    on_table = table_pixels(height_map)
    is_low = np.abs(height_map.height_m) < height_map.min_raised_m
    bare = on_table & height_map.measured & is_low
    rgb = cv2.GaussianBlur(height_map.rgb, (0, 0), 1.0)
    gaps = colors.to_log(rgb) - colors.to_log(_background(rgb, bare, height_map.pixel_m))
    # Heights go through the 8-bit median filter in steps of a hundredth of the raised threshold.
    levels = (128 + 100 * height_map.height_m / height_map.min_raised_m).clip(0, 255)
    rises = levels - _background(levels.astype(np.uint8), bare, height_map.pixel_m)
    marks = is_unlike_table(gaps) | (rises > 70)
    radius_px = max(1, round(_MIN_MARK_M / 2 / height_map.pixel_m))
    return masks.opening(marks & on_table & is_low, radius_px)


def is_unlike_table(gaps: NDArray[Any], chroma_scale: float = 1.0) -> BoolImage:
    """Whether differences from the table's log colour (..., 3) are more than light and shade."""
    brightness = gaps[..., 1]
    # A shadow takes the colour of the light that still reaches it.
    chroma_limit = _MIN_CHROMA_GAP - 0.2 * np.minimum(brightness, 0)
    is_tinted = colors.max_abs(colors.chroma(gaps)) > chroma_scale * chroma_limit
    return np.asarray(is_tinted | (brightness > _MIN_LIGHTER) | (brightness < -_MIN_DARKER))


def _background(image: NDArray[np.uint8], bare: BoolImage, pixel_m: float) -> NDArray[np.uint8]:
    """The median of the bare table around each pixel."""
    kernel = 25
    stride = max(1, round(_BACKGROUND_M / kernel / pixel_m))
    small, is_bare = image[::stride, ::stride].copy(), bare[::stride, ::stride]
    if is_bare.any():
        small[~is_bare] = np.median(small[is_bare], axis=0)
    return np.asarray(cv2.resize(cv2.medianBlur(small, kernel), image.shape[1::-1]), np.uint8)
