"""Builds the motion planner's collision worlds from the cell, support surfaces and entities."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.geometry.transforms import FloatArray, transform_from_rpy
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import Scene, SupportSurface
from edge_vla_common.types.solid import Load, Shape, Solid
from edge_vla_control.model.keep_out import KeepOutZone, KeepOutZones, keep_out_zones
from edge_vla_control.model.shapes import corners, padded, solids_of
from edge_vla_control.model.surface_solids import surface_solids, well_holes
from edge_vla_control.planning.planner import CollisionWorld

# An extra gap to keep-out zones, since the timed curve deviates slightly from the checked path.
_KEEP_OUT_MARGIN_M = 0.0015
_TABLE_THICKNESS_M = 0.1  # Thick enough that no link passes through between two checked states.
_WORLD_HALF_SIDE_M = 3.0  # Half the side of a square that no arm reaches beyond.
_AROUND_ENTITIES_M = 0.1  # A surface with no outline extends this far around its entities.
# The unbounded slab is never higher than this, or it would touch the robot's shoulder.
_BASE_LEVEL_M = 0.008
_RAISED_TABLE_Z_M = 0.003  # A table above this height is not level with the robot's base.
_SHOULDER_Z_M = 0.03  # A table up to this height always gets a gap around the robot's base.
_BASE_GAP_HALF_SIDE_M = 0.22  # Half the side of the square in which the shoulder turns.
# A table above this height is modelled only within the camera's view, since the home pose may be
# beside it and lower.
_HIGH_TABLE_Z_M = 0.15

_Area = tuple[FloatArray, FloatArray]
"""The lowest and the highest x and y of a rectangle."""


@dataclass(frozen=True, eq=False)
class PlanningScene:
    """Every obstacle that the control node knows of."""

    cell: tuple[Solid, ...]  # The fixed obstacles.
    scene: Scene | None  # What perception reported, or None if no scene has been sent yet.
    default_table_z_m: float  # The table's height while there is no scene.
    rules: SiteRules = NO_RULES  # The site's rules, which add keep-out zones.
    declared: tuple[SupportSurface, ...] = ()  # The other surfaces while there is no scene.

    @property
    def table_z_m(self) -> float:
        return self.scene.table_z_m if self.scene else self.default_table_z_m

    @cached_property
    def entities(self) -> dict[int, tuple[Solid, ...]]:
        """Each entity's collision solids, by id."""
        return {each.id: solids_of(each) for each in self.scene.entities} if self.scene else {}

    @cached_property
    def other_surfaces(self) -> dict[str, tuple[Solid, ...]]:
        """The solids of each surface other than the table, and of what is fixed to the table."""
        scene, z_m = self.scene, self.table_z_m
        entities, fixtures = (scene.entities, scene.surfaces[0].solids) if scene else ((), ())
        solids = {
            one.name: surface_solids(one, outline_m, z_m, entities)
            for one, outline_m in self._other_outlines
        }
        return solids | ({"table's fixtures": fixtures} if fixtures else {})

    @cached_property
    def _other_outlines(self) -> list[tuple[SupportSurface, FloatArray]]:
        if scene := self.scene:
            return [(one, _outline_m(scene, one)) for one in scene.surfaces[1:]]
        return [(one, one.outline_m) for one in self.declared]

    @cached_property
    def _holes(self) -> list[_Area]:
        lower = (each for one, each in self._other_outlines if one.z_m < self.table_z_m)
        return [hole for outline_m in lower if len(outline_m) for hole in well_holes(outline_m)]

    def table(self, padding_m: float) -> tuple[Solid, ...]:
        """The table as boxes: an unbounded slab at base level, and higher ones if it is raised.

        The higher slabs leave a gap around the robot's base. Every slab has a hole above each lower
        surface, such as a tote that stands beside the table.
        """
        scene, z_m = self.scene, self.table_z_m
        top_m = z_m + padding_m
        slabs = [(_square(_WORLD_HALF_SIDE_M), min(top_m, _BASE_LEVEL_M))]
        if self.is_table_raised:
            slabs += [(area, top_m) for area in self._raised_areas()]
        if scene and len(corners_m := _around_entities(scene, scene.surfaces[0])):
            slabs.append((_bounds(corners_m), top_m))
        for hole in self._holes:
            slabs = [(part, top) for area, top in slabs for part in _subtract_area(area, hole)]
        return tuple(
            _slab(
                (min_xy_m + max_xy_m) / 2,
                max_xy_m - min_xy_m,
                0.0,
                top,
                max(top, _TABLE_THICKNESS_M),
            )
            for (min_xy_m, max_xy_m), top in slabs
        )

    @property
    def is_table_raised(self) -> bool:
        return self.table_z_m > _RAISED_TABLE_Z_M

    def _raised_areas(self) -> list[_Area]:
        """The rectangles that a table above base level may occupy, leaving a gap for the robot."""
        scene, z_m = self.scene, self.table_z_m
        area = _square(_WORLD_HALF_SIDE_M)
        if scene and len(outline_m := scene.surfaces[0].outline_m):
            area = _bounds(outline_m)
            # An outline may reach past the base on a side where the camera sees no edge.
            includes_base = (area[0] < 0).all() and (area[1] > 0).all()
            if z_m > _SHOULDER_Z_M and not includes_base:
                return [area]
        if scene and z_m > _HIGH_TABLE_Z_M and len(corners_m := _view_corners_m(scene.camera, z_m)):
            area = _bounds(corners_m)
        return _subtract_area(area, _square(_BASE_GAP_HALF_SIDE_M))

    def fixed(self, padding_m: float) -> tuple[Solid, ...]:
        """The obstacles that never move: the support surfaces and the cell."""
        solids = [each for solids in self.other_surfaces.values() for each in solids]
        return (*self.table(padding_m), *(padded(s, padding_m) for s in (*solids, *self.cell)))

    def movable(self, without: Collection[int]) -> list[Solid]:
        """The solids of all entities except those with these ids."""
        return [s for key, solids in self.entities.items() if key not in without for s in solids]

    def world(
        self,
        padding_m: float,
        opening_m: float,
        load: Load = (),
        without: Collection[int] = (),
    ) -> CollisionWorld:
        """All obstacles grown by a padding, leaving out the entities with the ids ``without``."""
        entities = (padded(solid, padding_m) for solid in self.movable(without))
        return CollisionWorld(
            obstacles=(*self.fixed(padding_m), *entities),
            opening_m=opening_m,
            load=load,
            keep_out=self.keep_out(padding_m, opening_m, load, without),
        )

    def keep_out(
        self, padding_m: float, opening_m: float, load: Load, without: Collection[int]
    ) -> KeepOutZones | None:
        """Only the keep-out zones of `world`, or None if there are none."""
        zones = tuple(each for each in self._zones if each.entity_id not in without)
        if not zones:
            return None
        margin_m = max(padding_m, _KEEP_OUT_MARGIN_M)
        return KeepOutZones(zones=zones, opening_m=opening_m, load=load, margin_m=margin_m)

    @cached_property
    def _zones(self) -> tuple[KeepOutZone, ...]:
        return keep_out_zones(self.rules, self.scene)


def _outline_m(scene: Scene, surface: SupportSurface) -> FloatArray:
    return surface.outline_m if len(surface.outline_m) else _around_entities(scene, surface)


def _around_entities(scene: Scene, surface: SupportSurface) -> FloatArray:
    """The corners of a rectangle around the entities on a surface, or no points if it is empty."""
    footprints_m = [
        each.footprint_m for each in scene.entities if scene.surface_of(each) is surface
    ]
    if not footprints_m:
        return np.empty((0, 2))
    points_m = np.vstack(footprints_m)
    min_xy_m, max_xy_m = (
        points_m.min(axis=0) - _AROUND_ENTITIES_M,
        points_m.max(axis=0) + _AROUND_ENTITIES_M,
    )
    return corners(shapely.box(*min_xy_m, *max_xy_m))


def _view_corners_m(camera: Camera, z_m: float) -> FloatArray:
    """Where the image's corners are at a height, or no points if it shows the horizon."""
    width, height = camera.intrinsics.width, camera.intrinsics.height
    pixels = np.array([(0, 0), (width, 0), (width, height), (0, height)])
    camera_m = camera.optical_to_base[:3, 3]
    rays = camera.backproject(pixels, np.ones(4)) - camera_m
    if camera_m[2] <= z_m or (rays[:, 2] >= 0).any():
        return np.empty((0, 2))
    points_m = camera_m[:2] + rays[:, :2] * (z_m - camera_m[2]) / rays[:, 2:]
    return np.asarray(np.clip(points_m, -_WORLD_HALF_SIDE_M, _WORLD_HALF_SIDE_M))


def _square(half_side_m: float) -> _Area:
    return np.full(2, -half_side_m), np.full(2, half_side_m)


def _bounds(points_m: FloatArray) -> _Area:
    return points_m.min(axis=0), points_m.max(axis=0)


def _subtract_area(area: _Area, hole: _Area) -> list[_Area]:
    """The rectangles, at most four, that remain of an area when a hole is cut out."""
    (x0, y0), (x3, y3) = area
    (x1, y1), (x2, y2) = np.clip(hole, *area)
    parts = np.array([(x0, y0, x1, y3), (x2, y0, x3, y3), (x1, y0, x2, y1), (x1, y2, x2, y3)])
    return [(part[:2], part[2:]) for part in parts if (part[:2] < part[2:]).all()]


def _slab(
    center_m: FloatArray, size_m: FloatArray, yaw_rad: float, top_z_m: float, thickness_m: float
) -> Solid:
    pose = transform_from_rpy((*center_m, top_z_m - thickness_m / 2), (0, 0, yaw_rad))
    return Solid(Shape.BOX, np.array([*size_m, thickness_m]), pose)
