"""Finds level boards in a height map: those of a shelf on the table, and those that are declared.

A board differs from a box in that the camera sees something lower under its edge.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import Polygon

from edge_vla_common.config.surfaces import DeclaredSurface
from edge_vla_common.scene_analysis.surfaces import SHELF
from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.imaging.polygons import bounding_box, corners_of, hull_geometry
from edge_vla_perception.measurement.height_map import HeightMap

_HEIGHTS_M = (0.05, 0.7)  # Of a shelf's top board above the table.
_MIN_WIDTH_M, _MIN_AREA_M2 = 0.1, 0.02  # Of that board.
_MIN_PIECE_M2 = 0.001  # Of a part of a board, between the things on it or under another board.
_MAX_PIECE_GAP_M = 0.12
_MIN_SPACING_M = 0.05  # Between two boards.
_MIN_PLAIN_FRACTION = 0.85  # A top with more print than this leaves is a packet's.
_MIN_LENGTH_RATIO = 0.7  # A lower board is about as long as the board above it.
_MIN_VIEW_UNDER_M2 = 3e-4
# The camera must see this far under the edge, since a tub's lid overhangs a little too. Where it
# looks steeply down, a fraction of what it could see is enough.
_UNDERCUT_M, _UNDERCUT_FRACTION = 0.025, 0.35
_MAX_SEEN_THROUGH = 0.1
_DECLARED_TOLERANCE_M = 0.02
_BIN_M = 0.002
_STRIDE_PX = 4


@dataclass(frozen=True, eq=False)
class Board:
    """A level, convex surface in the base frame.

    Attributes:
        log_color: Its main colour, by which its walls are told from things. None if it is unseen.
        declaration: Its entry in the surfaces file, if it has one.
    """

    outline: Polygon
    z_m: float
    log_color: FloatImage | None = None
    declaration: DeclaredSurface | None = None

    def has_color(self, rgb: NDArray[np.uint8]) -> BoolImage:
        """Which colours (..., 3) differ from the board's only by shading."""
        if self.log_color is None:
            return np.zeros(rgb.shape[:-1], dtype=bool)
        gaps = colors.to_log(rgb) - self.log_color
        return np.asarray((colors.max_abs(colors.chroma(gaps)) < 0.22) & (abs(gaps[..., 1]) < 1.0))

    def is_level_with(self, other: "Board") -> bool:
        """Whether the two overlap, and leave no room between them."""
        return abs(self.z_m - other.z_m) < _MIN_SPACING_M and self.outline.intersects(other.outline)

    def pixels(self, height_map: HeightMap, inset_m: float = 0.0) -> Mask:
        """Where the board would be in the image, if nothing hid it."""
        corners_m = corners_of(self.outline.buffer(-inset_m, join_style="mitre") or self.outline)
        pose = height_map.camera.optical_to_base
        offsets_m = np.column_stack([corners_m, np.full(len(corners_m), self.z_m)]) - pose[:3, 3]
        if (offsets_m @ pose[:3, 2]).min() <= 0:
            return masks.EMPTY
        return height_map.mask_at(corners_m, self.z_m - height_map.table_z_m)

    def is_seen_through(self, height_map: HeightMap) -> bool:
        """Whether the camera sees lower things where the board should be."""
        inside = masks.intersect(self.pixels(height_map, 0.008), height_map.reliable)
        heights_m = masks.values_in(height_map.height_m, inside)
        lowest_m = self.z_m - height_map.table_z_m - 2 * level_tolerance_m(height_map)
        return bool((heights_m < lowest_m).sum() > _MAX_SEEN_THROUGH * len(heights_m))


def level_tolerance_m(height_map: HeightMap) -> float:
    """How far the pixels of one level surface may be from its height."""
    return height_map.min_raised_m


def find_shelf_boards(height_map: HeightMap, max_object_height_m: float) -> list[Board]:
    """The boards of the furniture that stands on the table. It is quick if there is none."""
    heights_m, stride = height_map.height_m, np.s_[::_STRIDE_PX, ::_STRIDE_PX]
    is_high = (heights_m[stride] > _HEIGHTS_M[0]) & (heights_m[stride] < _HEIGHTS_M[1])
    # The limit is low, since an oblique view shortens a board and things hide a part of it.
    if not (levels_m := _levels_m(height_map, is_high, _MIN_AREA_M2 / 3)):
        return []
    usable = height_map.reliable & (~height_map.occluders | (heights_m > max_object_height_m))
    found: list[Board] = []
    for level_m in sorted(levels_m, reverse=True):
        for board, pixels in _patches(height_map, usable, level_m):
            is_wide = bounding_box(corners_of(board.outline))[2].min() >= _MIN_WIDTH_M
            if (
                is_wide
                and board.outline.area >= _MIN_AREA_M2
                and board.outline.intersects(height_map.table_outline)
                and not any(map(board.is_level_with, found))
                and _is_open_below(board, pixels, height_map)
            ):
                found += [board, *_lower_boards(board, height_map, usable)]
    return found


def measure_declared(declaration: DeclaredSurface, height_map: HeightMap) -> Board | None:
    """A declared surface at its measured height, or None if nothing level is seen there."""
    board = Board(declaration.polygon.convex_hull, declaration.height, declaration=declaration)
    heights_m, stride = height_map.height_m, np.s_[::_STRIDE_PX, ::_STRIDE_PX]
    is_near = abs(heights_m[stride] + height_map.table_z_m - board.z_m) < _DECLARED_TOLERANCE_M
    x, y, _ = np.moveaxis(height_map.points_m[stride], -1, 0)
    inner = board.outline.buffer(-_DECLARED_TOLERANCE_M)
    is_near &= height_map.reliable[stride] & shapely.contains_xy(inner, x, y)
    if not (levels_m := _levels_m(height_map, is_near, 2 * _MIN_PIECE_M2)):
        return None
    level_m, tolerance_m = min(levels_m), level_tolerance_m(height_map)  # Things are higher.
    is_near &= abs(heights_m[stride] - level_m) < tolerance_m
    log_color = np.median(colors.to_log(height_map.rgb[stride][is_near]), axis=0)
    z_m = height_map.table_z_m + (0.0 if abs(level_m) < tolerance_m else level_m)
    return replace(board, z_m=z_m, log_color=log_color)


def names_of(boards: Sequence[Board]) -> dict[Board, str]:
    """Declared names, and for the rest "shelf", "top shelf" or, of several, "bottom shelf 2"."""
    names = {each: each.declaration.name for each in boards if each.declaration}
    units: list[list[Board]] = []
    for board in sorted((e for e in boards if e not in names), key=lambda each: -each.z_m):
        above = (unit for unit in units if _stands_under(board, unit[-1]))
        if unit := next(above, None):
            unit.append(board)
        else:
            units.append([board])
    taken = {each.casefold() for each in names.values()}
    is_numbered = len(units) > 1 or any(SHELF in each for each in taken)
    numbers = (n for n in range(1, 100) if not any(f"{SHELF} {n}" in each for each in taken))
    for unit in sorted(units, key=lambda each: each[0].outline.centroid.y):
        noun = f"{SHELF} {next(numbers)}" if is_numbered else SHELF
        inner = (
            ["middle"] if len(unit) == 3 else [f"level {n}" for n in range(len(unit) - 1, 1, -1)]
        )
        ranks = ["top", *inner, "bottom"] if unit[1:] else [""]
        names |= {each: f"{rank} {noun}".strip() for each, rank in zip(unit, ranks, strict=True)}
    return names


def _stands_under(lower: Board, upper: Board) -> bool:
    is_lower = lower.z_m <= upper.z_m - _MIN_SPACING_M
    return is_lower and lower.outline.distance(upper.outline) < 0.01


def _levels_m(height_map: HeightMap, sample: BoolImage, min_area_m2: float) -> list[float]:
    """The heights at which the sampled pixels, every `_STRIDE_PX`, cover at least an area."""
    heights_m = height_map.height_m[::_STRIDE_PX, ::_STRIDE_PX][sample]
    depths_m = height_map.depth_m[::_STRIDE_PX, ::_STRIDE_PX][sample]
    areas_m2 = (depths_m * _STRIDE_PX / height_map.camera.intrinsics.fx) ** 2
    tolerance_m, levels_m = level_tolerance_m(height_map), []
    while areas_m2.sum() >= min_area_m2:
        bins = ((heights_m - heights_m.min()) / _BIN_M).astype(int)
        peak = np.convolve(np.bincount(bins, areas_m2), (1, 2, 1))[1:-1].argmax()
        gaps_m = abs(heights_m - heights_m.min() - (peak + 0.5) * _BIN_M)
        if areas_m2[gaps_m < tolerance_m].sum() < min_area_m2:
            break
        levels_m.append(float(np.median(heights_m[gaps_m < tolerance_m])))
        heights_m, areas_m2 = (
            heights_m[gaps_m > 2 * tolerance_m],
            areas_m2[gaps_m > 2 * tolerance_m],
        )
    return levels_m


def _patches(
    height_map: HeightMap, usable: BoolImage, level_m: float
) -> Iterator[tuple[Board, BoolImage]]:
    """Each plain, gapless patch at one height with its pixels, the largest first."""
    is_level = usable & (abs(height_map.height_m - level_m) < level_tolerance_m(height_map))
    # The opening removes the lines in which walls and the sides of things cross the level.
    is_level = masks.opening(masks.erode(masks.dilate(is_level)), 2)
    pieces = list(masks.components(is_level, _MIN_PIECE_M2 / height_map.pixel_m**2))
    pieces.sort(key=lambda each: -int(each.inside.sum()))

    def hull_of(piece: Mask) -> Polygon:
        return hull_geometry(
            masks.values_in(height_map.points_m, masks.intersect(piece, usable))[:, :2]
        )

    def is_plain(piece: Mask, board: Board) -> bool:
        rgb = masks.values_in(height_map.rgb, piece)[::7]
        return bool(board.has_color(rgb).mean() > _MIN_PLAIN_FRACTION)

    while pieces:
        piece = pieces.pop(0)
        log_color = np.median(colors.to_log(masks.values_in(height_map.rgb, piece)[::7]), axis=0)
        board = Board(hull_of(piece), height_map.table_z_m + level_m, log_color)
        if not (board.outline.area and is_plain(piece, board)) or board.is_seen_through(height_map):
            continue
        pixels = piece.in_image(*is_level.shape[::-1])
        for other in [each for each in pieces if is_plain(each, board)]:
            joined = replace(board, outline=(board.outline | hull_of(other)).convex_hull)
            is_near = board.outline.distance(hull_of(other)) < _MAX_PIECE_GAP_M
            if is_near and not joined.is_seen_through(height_map):
                board = joined
                pixels[other.window] |= other.inside
                pieces.remove(other)
        squared = replace(board, outline=board.outline.minimum_rotated_rectangle)
        is_rectangle = board.outline.area > 0.8 * squared.outline.area
        if not is_rectangle or squared.is_seen_through(height_map):
            squared = replace(board, outline=board.outline.simplify(0.005))
        yield squared, pixels


def _is_open_below(board: Board, pixels: BoolImage, height_map: HeightMap) -> bool:
    """Whether the camera sees enough points that lie well under the board's own pixels."""
    board_m = board.z_m - height_map.table_z_m
    points_m = height_map.points_m[::2, ::2][height_map.reliable[::2, ::2]]
    points_m = points_m[points_m[:, 2] < board_m - 0.8 * _MIN_SPACING_M]
    points_m = points_m[shapely.contains_xy(board.outline, *points_m[:, :2].T)]
    columns, rows = np.round(height_map.project(points_m[:, :2], board_m)).astype(int).T
    camera_m = height_map.camera.optical_to_base[:3, 3]
    pixel_m = height_map.pixel_m * (camera_m[2] - board.z_m) / (camera_m[2] - height_map.table_z_m)
    height, width = pixels.shape
    is_covered = pixels[rows.clip(0, height - 1), columns.clip(0, width - 1)]
    insets_m = shapely.distance(board.outline.exterior, shapely.points(points_m[:, :2]))
    across_m = board.outline.distance(shapely.Point(camera_m[:2]))
    reach_m = (board_m - points_m[:, 2]) * across_m / max(camera_m[2] - board.z_m, 0.1)
    least_m = np.clip(
        _UNDERCUT_FRACTION * reach_m, 2 * pixel_m + 3 * height_map.noise_m, _UNDERCUT_M
    )
    area_m2 = (is_covered & (insets_m > least_m)).sum() * (2 * height_map.pixel_m) ** 2
    return bool(area_m2 > _MIN_VIEW_UNDER_M2)


def _lower_boards(top: Board, height_map: HeightMap, usable: BoolImage) -> Iterator[Board]:
    """The boards under a top board or in a step before it: level, as long, and of its colour."""
    stride = np.s_[::_STRIDE_PX, ::_STRIDE_PX]
    x, y, heights_m = np.moveaxis(height_map.points_m[stride], -1, 0)
    is_between = (heights_m > 2 * level_tolerance_m(height_map)) & (
        heights_m < top.z_m - height_map.table_z_m - _MIN_SPACING_M
    )
    sample = is_between & usable[stride] & top.has_color(height_map.rgb[stride])
    sample &= shapely.contains_xy(top.outline.buffer(0.3), x, y)
    above = top
    for level_m in sorted(_levels_m(height_map, sample, _MIN_PIECE_M2), reverse=True):
        for board, pixels in _patches(height_map, usable & top.has_color(height_map.rgb), level_m):
            _, yaw_rad, sides_m = bounding_box(corners_of(board.outline))
            heading_rad = yaw_rad + np.pi / 2 * sides_m.argmax()
            length_m = np.ptp(corners_of(top.outline) @ (np.cos(heading_rad), np.sin(heading_rad)))
            is_long = sides_m.max() > _MIN_LENGTH_RATIO * length_m
            # Where walls cross the level, the points all lie along the outline.
            points = shapely.points(height_map.points_m[pixels][::5, :2])
            inset_m = np.median(shapely.distance(board.outline.exterior, points))
            is_wall = inset_m < height_map.pixel_m + 2 * height_map.noise_m
            if _stands_under(board, above) and is_long and not is_wall:
                above = _with_hidden_part(board, above, height_map)
                yield above


def _with_hidden_part(board: Board, above: Board, height_map: HeightMap) -> Board:
    """A board that reaches under another is taken to go on as far as that one does."""
    if not board.outline.intersects(above.outline.buffer(-0.005)):
        return board
    whole = replace(board, outline=(board.outline | above.outline).minimum_rotated_rectangle)
    return board if whole.is_seen_through(height_map) else whole
