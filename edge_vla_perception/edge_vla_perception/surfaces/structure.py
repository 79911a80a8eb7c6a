"""Measures what is fixed to a board: its legs, walls and ceiling, and the unseen space under it.

Heights are above the table, as in the height map.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis.surfaces import BOARD_THICKNESS_M, box_over
from edge_vla_common.types.solid import Solid
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.imaging.polygons import axes_of, bounding_box, corners_of
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.surfaces.boards import Board, level_tolerance_m

_EDGE_BAND_M = (-0.012, 0.025)  # How far inside the outline the points of a leg or a wall lie.
_CORNER_M = 0.045  # Anything under the board and this near a corner is a leg.
_EDGE_FACE_M = 0.035  # The board's own edge reaches this far down at most.
_WALL_REACH_M = 0.06  # A wall that leans, or hides the board's edge, ends this far outside it.
_WALL_MARGIN_M = 0.006
_MIN_WALL_HEIGHT_M = 0.008
_MIN_WALL_COVERAGE = 0.6  # Of a side's length.
_UNSEEN_REACH_M = 0.15  # A board or a wall that leaves the image is taken to go on this far.
_CELL_M = 0.01


@dataclass(frozen=True, eq=False)
class _Side:
    """One side of an outline, and each pixel's position along it and distance inside it."""

    start_m: FloatArray
    end_m: FloatArray
    along_m: FloatImage
    inset_m: FloatImage

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(self.end_m - self.start_m))

    def strip(self, outer_m: float, inner_m: float) -> FloatArray:
        """The corners of the strip between two insets."""
        x, y = (self.end_m - self.start_m) / self.length_m
        insets_m = np.outer((outer_m, inner_m), (-y, x))
        return np.vstack([self.start_m + insets_m, self.end_m + insets_m])

    def within(self, outer_m: float, inner_m: float, beyond_ends_m: float = 0.0) -> BoolImage:
        is_beside = abs(self.along_m - self.length_m / 2) < self.length_m / 2 + beyond_ends_m
        return np.asarray(is_beside & (self.inset_m > outer_m) & (self.inset_m < inner_m))

    def tops_m(self, pixels: BoolImage, heights_m: FloatImage) -> FloatArray:
        """The highest of some pixels in each cell along the side, if they cover most of it."""
        tops_m = np.full(int(self.length_m / _CELL_M) + 1, -np.inf)
        np.maximum.at(tops_m, (self.along_m[pixels] / _CELL_M).astype(int), heights_m[pixels])
        is_seen = np.isfinite(tops_m)
        return np.asarray(tops_m[is_seen & (is_seen.mean() > _MIN_WALL_COVERAGE)])


class Structure:
    """The fixed parts of one board in one frame.

    Attributes:
        inset_m: How far each pixel's point is inside the board's outline, seen from above.
        rise_m: How far it is above the board.
        pixels: The pixels that show the fixed parts, without the board's top.
    """

    def __init__(
        self,
        board: Board,
        lower_boards: Sequence[Board],
        height_map: HeightMap,
        candidates: BoolImage,
    ) -> None:
        """Only the ``candidates`` may show a fixed part."""
        self._board, self._map = board, height_map
        self._height_m = board.z_m - height_map.table_z_m
        below = (e.z_m for e in lower_boards if (e.outline & board.outline).area > 1e-3)
        self._floor_m = max([height_map.table_z_m, *below]) - height_map.table_z_m
        self._corners_m = corners_of(board.outline)
        self._sides = list(self._measure_sides())
        self.inset_m: FloatImage = np.min([each.inset_m for each in self._sides], axis=0)
        self.rise_m: FloatImage = height_map.height_m - np.float32(self._height_m)
        candidates = candidates & (self.inset_m > -_WALL_REACH_M)
        self._is_alike = np.zeros_like(candidates)
        self._is_alike[candidates] = board.has_color(height_map.rgb[candidates])
        self._solids: list[Solid] = []
        self.pixels = self._supports(candidates) if self._height_m > 0 else candidates & False
        if board.declaration and (headroom_m := board.declaration.headroom):
            self.pixels |= (
                candidates & (self.rise_m > headroom_m) & (self.inset_m > _EDGE_BAND_M[0])
            )
            ceiling_m = self._height_m + headroom_m
            self._add(self._corners_m, ceiling_m, ceiling_m + BOARD_THICKNESS_M)
        self.pixels |= self._walls(candidates & ~self.pixels)

    def solids(self, hiding: BoolImage) -> tuple[Solid, ...]:
        """The collision solids. ``hiding`` has the pixels behind which nothing is known."""
        if self._height_m < 0:  # The control node makes a well of it.
            return tuple(self._solids)
        table_z_m, underside_z_m = self._map.table_z_m, self._board.z_m - BOARD_THICKNESS_M
        solids = [box_over(self._corners_m, underside_z_m, self._board.z_m), *self._solids]
        if underside_z_m > table_z_m:
            unseen = self._unseen_parts(hiding)
            solids += [box_over(each, table_z_m, underside_z_m) for each in unseen]
        for side in self._sides if not self._board.declaration else ():
            if self._leaves_image(side):
                solids.append(box_over(side.strip(-_UNSEEN_REACH_M, 0), table_z_m, self._board.z_m))
        return tuple(solids)

    def _measure_sides(self) -> Iterator[_Side]:
        x, y = (np.ascontiguousarray(self._map.points_m[..., axis]) for axis in (0, 1))
        for start, end in zip(self._corners_m, np.roll(self._corners_m, -1, axis=0), strict=True):
            cos, sin = ((end - start) / np.linalg.norm(end - start)).tolist()
            dx, dy = x - float(start[0]), y - float(start[1])
            yield _Side(start, end, dx * cos + dy * sin, dy * cos - dx * sin)

    def _add(self, outline_m: FloatArray, bottom_m: float, top_m: float) -> None:
        z_m = self._map.table_z_m
        self._solids.append(box_over(outline_m, z_m + bottom_m, z_m + top_m))

    def _near_corner(self, side: _Side, distance_m: float) -> BoolImage:
        return np.asarray((abs(side.along_m) < distance_m) & (abs(side.inset_m) < distance_m))

    def _supports(self, candidates: BoolImage) -> BoolImage:
        """The pixels of the board's edge, and of the legs and walls under it."""
        is_below = candidates & (self.rise_m < -level_tolerance_m(self._map))
        is_below &= (self.inset_m > _EDGE_BAND_M[0]) & (self._map.height_m > self._floor_m)
        in_band, is_face = is_below & (self.inset_m < _EDGE_BAND_M[1]), self.rise_m > -_EDGE_FACE_M
        pixels = in_band & (self._is_alike | is_face)
        for side in self._sides:
            pixels |= is_below & self._near_corner(side, _CORNER_M)
            wall = in_band & ~is_face & side.within(*_EDGE_BAND_M)
            pixels |= wall if len(side.tops_m(wall, self.rise_m)) else False
        return np.asarray(pixels)

    def _walls(self, candidates: BoolImage) -> BoolImage:
        """The pixels of the walls and posts that rise above the board. Their solids are added."""
        is_declared, bottom_m = self._board.declaration is not None, min(self._height_m, 0.0)
        is_above = candidates & self._map.reliable & (self.rise_m > _MIN_WALL_HEIGHT_M)
        is_above &= self._is_alike | is_declared
        # A declared outline may take in the wall, whereas a measured one ends before it.
        innermost_m = 0.02 if is_declared else _WALL_MARGIN_M
        pixels = np.zeros_like(candidates)
        for side in self._sides:
            wall = is_above & side.within(-_WALL_REACH_M, innermost_m)
            if not len(tops_m := side.tops_m(wall, self.rise_m)):
                continue
            top_m = float(np.median(tops_m))
            is_rim = abs(self.rise_m - top_m) < _MIN_WALL_HEIGHT_M
            outer_m, inner_m = np.percentile(side.inset_m[wall & is_rim], (5, 95)).tolist()
            outer_m, inner_m = min(outer_m, -_WALL_MARGIN_M), max(inner_m, 0.0)
            is_cut_off = (
                wall.sum() > wall[2:-2, 2:-2].sum() + 0.5 * side.length_m / self._map.pixel_m
            )
            solid_top_m = self._height_m + top_m + _UNSEEN_REACH_M * is_cut_off
            self._add(side.strip(outer_m, inner_m), bottom_m, solid_top_m)
            around = side.within(
                outer_m - _WALL_MARGIN_M, inner_m + _WALL_MARGIN_M, _WALL_MARGIN_M - outer_m
            )
            pixels |= candidates & around & (self.rise_m < top_m + _MIN_WALL_HEIGHT_M)
        is_above &= self._is_alike & ~pixels & (self.inset_m < 2 * _EDGE_BAND_M[1])
        posts = [(e, is_above & self._near_corner(e, _EDGE_BAND_M[1])) for e in self._sides]
        posts = [(side, post) for side, post in posts if post.sum() > 20]
        for side, post in posts if len(posts) > 1 else ():  # A single one may be a thing.
            square_m = side.start_m + _EDGE_BAND_M[1] * np.array(
                [(1, 1), (-1, 1), (-1, -1), (1, -1)]
            )
            self._add(square_m, bottom_m, float(self._map.height_m[post].max()))
            pixels |= candidates & self._near_corner(side, _EDGE_BAND_M[1] + _WALL_MARGIN_M)
        return pixels

    def _leaves_image(self, side: _Side) -> bool:
        beyond_m = side.strip(-_CELL_M, -_CELL_M).mean(axis=0, keepdims=True)
        (pixel,) = self._map.project(beyond_m, self._height_m)
        return not ((pixel >= 0) & (pixel < self.pixels.shape[::-1])).all()

    def _unseen_parts(self, hiding: BoolImage) -> Iterator[FloatArray]:
        """The rectangles under the board that remain around the largest one that is seen free.

        Nothing hangs under a board, so the space is free wherever the floor, or a thing that stands
        on the floor, is in view.
        """
        center_m, yaw_rad, size_m = bounding_box(self._corners_m)
        axes, counts = axes_of(yaw_rad), np.maximum(np.round(size_m / _CELL_M), 1).astype(int)
        origin_m, cell_m = center_m - size_m / 2 @ axes, size_m / counts
        cells_m = origin_m + (np.indices(counts.tolist()).reshape(2, -1).T + 0.5) * cell_m @ axes
        pixels = np.round(self._map.project(cells_m, self._floor_m)).astype(int)
        is_free = np.asarray(((pixels >= 0) & (pixels < hiding.shape[::-1])).all(axis=1))
        is_free[is_free] = ~hiding[tuple(pixels[is_free].T[::-1])]
        is_free = is_free.reshape(counts)
        supports = self.pixels & self._map.reliable & (self.rise_m < -_EDGE_FACE_M)
        supports &= self._map.height_m > self._floor_m + _MIN_WALL_HEIGHT_M
        taken = (self._map.points_m[supports][:, :2] - origin_m) @ axes.T // cell_m
        is_free[tuple(taken.clip(0, counts - 1).astype(int).T)] = False

        (x1, y1, x2, y2), (x3, y3) = _largest_rectangle(is_free), counts
        for left, low, right, high in (
            (0, 0, x1, y3), (x2, 0, x3, y3), (x1, 0, x2, y1), (x1, y2, x2, y3),
        ):  # fmt: skip
            if left < right and low < high:
                corners = np.array([(left, low), (right, low), (right, high), (left, high)])
                yield origin_m + corners * cell_m @ axes


def _largest_rectangle(cells: NDArray[np.bool_]) -> tuple[int, int, int, int]:
    """The first row and column of the largest rectangle of true cells, and those after its last."""
    best, best_area, depths = (0, 0, 0, 0), 0, np.zeros(cells.shape[1], dtype=int)
    for end, row in enumerate(cells, start=1):
        depths = (depths + 1) * row
        for depth in np.unique(depths[row]).tolist():
            column = 0
            for is_deep, run in groupby(depths >= depth):
                width = len(list(run))
                if is_deep and width * depth > best_area:
                    best, best_area = (end - depth, column, end, column + width), width * depth
                column += width
    return best
