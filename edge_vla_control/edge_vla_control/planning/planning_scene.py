"""Builds the planner's collision worlds from the cell, the support surfaces and the entities."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.types.scene import Scene
from edge_vla_common.types.solid import Solid
from edge_vla_control.model.keep_out import KeepOutZone, KeepOutZones, keep_out_zones
from edge_vla_control.model.shapes import padded, solids_of
from edge_vla_control.model.surfaces import surface_solids, table_solids
from edge_vla_control.planning.planner import CollisionWorld

# The timed curve deviates slightly from the path that was checked, and must still pass the guard.
_KEEP_OUT_MARGIN_M = 0.0015


@dataclass(frozen=True, eq=False)
class PlanningScene:
    """Every obstacle that control knows of.

    Attributes:
        cell: The fixed obstacles.
        scene: What perception reported, or None if no scene has been sent yet.
        default_table_z_m: The table's height while there is no scene.
        rules: The site's rules, which add keep-out zones.
    """

    cell: tuple[Solid, ...]
    scene: Scene | None
    default_table_z_m: float
    rules: SiteRules = NO_RULES

    @property
    def table_z_m(self) -> float:
        return self.scene.table_z_m if self.scene else self.default_table_z_m

    @cached_property
    def entities(self) -> dict[int, tuple[Solid, ...]]:
        """Each entity's collision solids, by id."""
        return {each.id: solids_of(each) for each in self.scene.entities} if self.scene else {}

    @cached_property
    def other_surfaces(self) -> dict[str, tuple[Solid, ...]]:
        """The collision solids of each surface other than the table, by name."""
        scene = self.scene
        return {one.name: surface_solids(scene, one) for one in scene.surfaces[1:]} if scene else {}

    def table(self, padding_m: float) -> tuple[Solid, ...]:
        return table_solids(self.scene, self.table_z_m, padding_m)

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
        load: Solid | None = None,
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
        self, padding_m: float, opening_m: float, load: Solid | None, without: Collection[int]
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
