"""The table, the cell and the entities, as worlds for the planner."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.scene import Scene
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model.keep_out import KeepOutZones, barriers_of
from edge_vla_control.model.shapes import solids_of
from edge_vla_control.planning.planner import World

_TABLE_THICKNESS_M = 0.1
_TABLE_HALF_WIDTH_M = 3.0
_TABLE_MARGIN_M = 0.1
# The robot's shoulder is only a little above the table that it stands on.
_LEVEL_WITH_BASE_M = 0.008
# A timed curve is not quite the path that was checked, and the guard must still pass it.
_FENCE_MARGIN_M = 0.0015


def padded(solid: Solid, padding_m: float) -> Solid:
    """Grown on every side, or with a negative padding shrunk, to no less than half."""
    return replace(solid, size_m=np.maximum(solid.size_m + 2 * padding_m, solid.size_m / 2))


class PlanningScene:
    """Everything that is in the arm's way. Without a scene, that is the cell and the table."""

    def __init__(
        self,
        cell: tuple[Solid, ...],
        scene: Scene | None,
        table_z_m: float,
        rules: SiteRules = NO_RULES,
    ) -> None:
        self._barriers = barriers_of(rules, scene)
        self.cell = cell
        self.table_z_m = scene.table_z_m if scene else table_z_m
        entities = scene.entities if scene else ()
        self.things = {entity.id: solids_of(entity) for entity in entities}
        self._seen_m = np.vstack([np.empty((0, 2)), *(each.footprint_m for each in entities)])

    def world(
        self,
        padding_m: float,
        opening_m: float,
        load: Solid | None = None,
        without: Collection[int] = (),
    ) -> World:
        things = [s for key, solids in self.things.items() if key not in without for s in solids]
        obstacles = [padded(solid, padding_m) for solid in (*self.cell, *things)]
        return World(
            obstacles=(*self.table(padding_m), *obstacles),
            opening_m=opening_m,
            load=load,
            fence=self.fence(padding_m, opening_m, load, without),
        )

    def fence(
        self, padding_m: float, opening_m: float, load: Solid | None, without: Collection[int]
    ) -> KeepOutZones | None:
        barriers = tuple(each for each in self._barriers if each.entity_id not in without)
        if not barriers:
            return None
        margin_m = max(padding_m, _FENCE_MARGIN_M)
        return KeepOutZones(barriers=barriers, opening_m=opening_m, load=load, margin_m=margin_m)

    def table(self, padding_m: float) -> tuple[Solid, ...]:
        """Endless at the base's level, and above that as wide as what was seen on it."""
        top_m = self.table_z_m + padding_m
        everywhere = np.full(2, _TABLE_HALF_WIDTH_M)
        areas = [(-everywhere, everywhere, min(top_m, _LEVEL_WITH_BASE_M))]
        if len(self._seen_m):
            low, high = self._seen_m.min(axis=0), self._seen_m.max(axis=0)
            areas.append((low - _TABLE_MARGIN_M, high + _TABLE_MARGIN_M, top_m))
        return tuple(
            Solid(
                Shape.BOX,
                np.array([*(high - low), _TABLE_THICKNESS_M]),
                transform_from_rpy((*(low + high) / 2, z_m - _TABLE_THICKNESS_M / 2), (0, 0, 0)),
            )
            for low, high, z_m in areas
        )
