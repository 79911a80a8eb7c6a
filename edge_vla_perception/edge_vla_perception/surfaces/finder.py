"""Keeps track of the surfaces beside the table, and makes a frame for each of them.

In a surface's own frame it takes the table's part, and the pixels of all others are excluded. So
the segmenter and the measurements work on a shelf or in a tote as they do on the table.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from shapely.geometry import Polygon

from edge_vla_common.config.surfaces import DeclaredSurface
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.surfaces import BOARD_THICKNESS_M, box_over
from edge_vla_common.types.frames import PosedFrame, SegmentedFrame
from edge_vla_common.types.scene import SupportSurface
from edge_vla_common.types.solid import Solid
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import BoolImage
from edge_vla_perception.imaging.polygons import corners_of
from edge_vla_perception.measurement.height_map import HeightMap, height_map_of
from edge_vla_perception.surfaces.boards import (
    Board,
    find_shelf_boards,
    level_tolerance_m,
    measure_declared,
    names_of,
)
from edge_vla_perception.surfaces.structure import Structure

_EDGE_M = 0.003  # A surface's pixels may lie this far outside its outline.
_MAX_OVERHANG_M = 0.05  # Of a thing over the edge of its surface.
_MIN_GROWTH = 1.05  # A remembered board is replaced only by a view of this much more of it.
_MIN_AREA_IN_VIEW_M2 = 0.01


@dataclass(frozen=True, eq=False)
class SplitFrame:
    """A frame whose workspace has every surface, and the frame of each one that is in view."""

    whole: PosedFrame
    parts: tuple[PosedFrame, ...]
    warnings: tuple[str, ...] = ()

    def segmented(self, detect: Callable[[PosedFrame], SegmentedFrame]) -> SegmentedFrame:
        """The whole frame, with what ``detect`` finds. Flat things count only on the table."""
        detections = list(detect(self.parts[0]).detections)
        for part in self.parts[1:]:
            name = part.workspace.surfaces[0].name
            detections += [
                replace(each, surface=name, view=self.whole.name)
                for each in detect(part).detections
                if not each.is_flat
            ]
        return SegmentedFrame(self.whole, tuple(detections))


class SurfaceFinder:
    """A board that was seen stays known, however it is covered, until it is seen to be gone."""

    def __init__(self, declarations: Sequence[DeclaredSurface]) -> None:
        self._declarations = declarations
        self._boards: list[Board] = []

    def forget(self) -> None:
        self._boards = []

    def split(self, frame: PosedFrame, *, uses_declared: bool = True) -> SplitFrame:
        """Find the surfaces in a frame whose workspace has only the table."""
        height_map, workspace = height_map_of(frame), frame.workspace
        known = [each for each in self._boards if not each.is_seen_through(height_map)]
        boards, missing = self._declared(known, height_map) if uses_declared else ([], [])
        found = find_shelf_boards(height_map, workspace.max_object_height_m)
        candidates = [(1.0, each) for each in found]
        candidates += [(_MIN_GROWTH, each) for each in known if not each.declaration]
        for _, board in sorted(candidates, key=lambda each: -each[0] * each[1].outline.area):
            if not any(map(board.is_level_with, (*boards, *missing))):
                boards.append(board)
        self._boards = [each for each in boards if each.log_color is not None]
        if not (boards or missing):
            return SplitFrame(frame, (frame,))

        (table,) = workspace.surfaces
        # A surface that is not where it was declared may be of glass or wire, so it is avoided.
        fixtures = (_closed_box(each, table.z_m) for each in missing if each.z_m > table.z_m)
        table = replace(table, solids=tuple(fixtures))
        warnings = tuple(
            f"The camera sees no level surface where '{name}' is declared, so it is not used. "
            "Check its height and outline in the surfaces file, and clear a part of it."
            for name in names_of(missing).values()
        )
        return replace(_divided(frame, table, boards), warnings=warnings)

    def _declared(
        self, known: Sequence[Board], height_map: HeightMap
    ) -> tuple[list[Board], list[Board]]:
        """The declared boards that are there or out of view, and those that are not there."""
        boards, missing = [], []
        for declaration in self._declarations:
            nominal = Board(declaration.polygon.convex_hull, declaration.height, None, declaration)
            board = measure_declared(declaration, height_map)
            if board is None or board.is_seen_through(height_map):
                board = next((each for each in known if each.declaration is declaration), None)
            in_view_m2 = nominal.pixels(height_map).inside.sum() * height_map.pixel_m**2
            if board or in_view_m2 < min(_MIN_AREA_IN_VIEW_M2, nominal.outline.area / 2):
                boards.append(board or nominal)
            else:
                missing.append(nominal)
        return boards, missing


def _closed_box(board: Board, table_z_m: float) -> Solid:
    bottom_z_m = min(table_z_m, board.z_m - BOARD_THICKNESS_M)
    return box_over(corners_of(board.outline), bottom_z_m, board.z_m)


def _divided(frame: PosedFrame, table: SupportSurface, boards: Sequence[Board]) -> SplitFrame:
    """Give each pixel to a board, to a board's fixed parts or to the table, highest board first."""
    workspace, boards = frame.workspace, sorted(boards, key=lambda each: -each.z_m)
    # Things on a board are higher above the table than its own things may be.
    rise_m = max([0.0, *(each.z_m - table.z_m for each in boards)])
    tall = replace(workspace, max_object_height_m=workspace.max_object_height_m + rise_m)
    height_map = height_map_of(replace(frame, workspace=tall))
    is_level = height_map.at_table.copy()
    for board in boards:
        pixels, tolerance_m = board.pixels(height_map), level_tolerance_m(height_map)
        gaps_m = abs(height_map.height_m[pixels.window] + table.z_m - board.z_m)
        is_level[pixels.window] |= pixels.inside & (gaps_m < tolerance_m)

    names, surfaces, owned = names_of(boards), [table], []
    taken = np.zeros_like(is_level)
    for index, board in enumerate(boards):
        candidates = ~(taken | is_level | height_map.occluders)
        structure = Structure(board, boards[index + 1 :], height_map, candidates)
        own = _pixels_on(board, structure, height_map) & ~taken
        # Depth spreads past the edges of furniture, and would make slivers on what is behind it.
        radius_px = 6 if height_map.blurs_edges else 2
        if board.z_m < table.z_m:  # Where a wall crosses the table's level, it passes for table.
            own &= ~(masks.dilate(structure.pixels, 3 * radius_px) & height_map.at_table)
        fixed = structure.pixels | (own & is_level & (board.z_m > table.z_m))
        spread = masks.dilate(fixed, radius_px) & ~is_level & ~own
        taken |= own | structure.pixels | spread
        hiding = taken | height_map.occluders | ~masks.dilate(height_map.measured, 3)
        solids = structure.solids(hiding)
        outline_m = corners_of(board.outline)
        surfaces.append(
            SupportSurface(name=names[board], z_m=board.z_m, outline_m=outline_m, solids=solids)
        )
        owned.append(own)

    whole = replace(frame, workspace=replace(tall, surfaces=tuple(surfaces)))
    on_table = replace(frame, workspace=replace(workspace, surfaces=(table,)), excluded=taken)
    parts = (_frame_of(frame, *each) for each in zip(surfaces[1:], owned, strict=True))
    return SplitFrame(whole, (on_table, *filter(None, parts)))


def _pixels_on(board: Board, structure: Structure, height_map: HeightMap) -> BoolImage:
    """The pixels of a board's top and of the things on it, with what overhangs its edge."""
    tolerance_m = level_tolerance_m(height_map)
    is_inside = structure.inset_m > -_EDGE_M
    own = is_inside & (structure.rise_m > -2 * tolerance_m) & ~structure.pixels
    is_thing = (structure.rise_m > tolerance_m) & height_map.raised & ~structure.pixels
    is_thing &= structure.inset_m > -_MAX_OVERHANG_M
    count, labels = cv2.connectedComponents(is_thing.view(np.uint8))
    inside_counts = np.bincount(labels[is_thing], is_inside[is_thing], count)
    is_mostly_inside = inside_counts > np.bincount(labels[is_thing], minlength=count) / 2
    own = np.where(is_thing, is_mostly_inside[labels], own)
    # The height map takes a large hole in the depth for the table, even if a board is before it.
    holes = masks.intersect(board.pixels(height_map), ~height_map.measured & height_map.at_table)
    own[holes.window] |= holes.inside
    return own


def _frame_of(frame: PosedFrame, surface: SupportSurface, own: BoolImage) -> PosedFrame | None:
    """The frame in which a surface is the table, or None if too little of it is in view."""
    min_x, min_y, max_x, max_y = Polygon(surface.outline_m).bounds
    workspace = replace(
        frame.workspace, surfaces=(surface,), x_range_m=(min_x, max_x), y_range_m=(min_y, max_y)
    )
    part = replace(frame, name=f"{frame.name}/{surface.name}", workspace=workspace, excluded=~own)
    try:
        height_map_of(part)
    except EdgeVlaError as error:
        if error.code is not ErrorCode.NO_TABLE:
            raise
        return None
    return part
