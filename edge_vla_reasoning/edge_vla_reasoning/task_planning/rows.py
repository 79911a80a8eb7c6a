"""Works out the moves that line things up: straight, evenly spaced, and in free space."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import chain, combinations, product
from math import radians, remainder

import numpy as np
import shapely
from shapely.geometry import LineString, MultiPoint
from shapely.geometry.base import BaseGeometry

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.stacking import entities_on
from edge_vla_common.scene_analysis.surfaces import furniture_area
from edge_vla_common.scene_analysis.turning import has_heading
from edge_vla_common.types.description import Side
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_common.types.task import Arrangement
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.viewpoints import direction_of, parts_of, visible_table
from edge_vla_reasoning.refusals import unsupported
from edge_vla_reasoning.task_planning import arrangements, regions
from edge_vla_reasoning.task_planning.arrangements import Move

_GAP_M = 0.03  # Between neighbours, so that a finger fits in.
_TIGHT_GAP_M = 0.014  # For a row that would be too long otherwise.
_KEPT_GAPS_M = (0.008, 0.12)  # Things that are spaced like this already may keep their spacing.
_CLEARANCE_M = 0.022  # From other things, so that a finger fits in.
_IN_PLACE_M = 0.004
_ALIGNED_RAD = radians(4)
_SAME_SIZE_M = 0.004
_GRID_STEP_M = 0.02
_MAX_GRID_SIDE = 50
_COST_OF_A_TIGHT_ROW = 1.5  # Costs are counted in moves.
_COST_PER_M = 0.5  # Of the things' mean travel.


def lining_up(
    goal: Arrangement,
    groups: Sequence[Sequence[Entity]],
    base: Entity | None,
    scene: Scene,
    recogniser: Recogniser,
) -> tuple[list[Move], Move]:
    """The moves that make a row, on or in ``base`` if given, and the move of its first thing.

    The row runs from left to right in the image or, if there is no room, from the back forwards.
    ``groups`` has the entities of each of the goal's phrases.
    """
    tiers = _tiers(goal, groups, recogniser)
    if sum(map(len, tiers)) < 2:
        raise unsupported("A row takes two things or more, and I see only one.")
    sides: tuple[Side, ...] = ("right", "front")
    axes = [direction_of(side, "picture", scene) for side in sides]
    zones: list[BaseGeometry | None] = [None]
    if region := goal.region:
        if base:
            raise unsupported("A row lies on one thing, or in a part of the table. Name only one.")
        zones = list(parts_of(visible_table(scene), region, scene))
        if len(region.sides) == 1:  # The row runs along that side.
            outwards = direction_of(region.sides[0], region.viewpoint, scene)
            axes = [min(axes, key=lambda each: abs(each @ outwards))]
    for axis, zone in product(axes, zones):
        row = _Row(tiers, axis, base, scene, zone)
        for slots_m in row.layouts():
            if (order := row.order_of_moves(slots_m)) is not None:
                return [row.move(i, slots_m[i]) for i in order], row.move(0, slots_m[0])
    raise EdgeVlaError(
        ErrorCode.NO_ROOM,
        f"There is no free stretch for a row of {sum(map(len, tiers))} things. Clear a space.",
    )


def _tiers(
    goal: Arrangement, groups: Sequence[Sequence[Entity]], recogniser: Recogniser
) -> list[list[Entity]]:
    """The things in the asked order. Those of one tier may come in any order."""
    things = list(chain(*groups))
    if goal.order == "given":
        return [list(each) for each in groups]
    tiers: list[list[Entity]] = []
    for members in arrangements.classify(things, goal.by, recogniser).values():
        if not goal.order:
            tiers.append(list(members))
            continue
        previous_m = np.full(3, np.inf)
        for each in arrangements.by_size(members)[:: -1 if goal.order == "inverted" else 1]:
            size_m = np.array([*sorted(each.size_m[:2]), each.height_m])
            if np.abs(size_m - previous_m).max() > _SAME_SIZE_M / 2:
                tiers.append([])
            tiers[-1].append(each)
            previous_m = size_m
    return tiers


@dataclass
class _Row:
    """The possible rows along one axis. A *layout* has the centre of each thing, (n, 2)."""

    tiers: Sequence[Sequence[Entity]]
    axis: FloatArray
    base: Entity | None
    scene: Scene
    zone: BaseGeometry | None  # The part of the table that the row must lie in.

    def __post_init__(self) -> None:
        def position_m(entity: Entity) -> float:
            return float(entity.center_m[:2] @ self.axis)

        things = self._things = [e for tier in self.tiers for e in sorted(tier, key=position_m)]
        self._centers_m = np.array([each.center_m[:2] for each in things])
        self._turns_rad = [self._aligning_turn_rad(each) for each in things]
        aligned_m = [self._placed(i, np.zeros(2)).footprint_m for i in range(len(things))]
        lengths_m = np.array([np.ptp(each @ self.axis) for each in aligned_m])
        self._touching_pitch_m = float((lengths_m[1:] + lengths_m[:-1]).max() / 2)
        across = np.array([-self.axis[1], self.axis[0]])
        self._half_width_m = max(float(np.ptp(each @ across)) for each in aligned_m) / 2
        self._may_stay = np.array([
            each.visible_fraction > 0
            and (self.base is not None or each.surface == self.scene.surfaces[0].name)
            and each.support_id == (self.base.id if self.base else NO_ENTITY)
            and not turn_rad
            for each, turn_rad in zip(things, self._turns_rad, strict=True)
        ])  # fmt: skip
        below_ids = {self.base.id, self.base.support_id} if self.base else set()
        others = (e for e in self.scene.entities if e not in things and e.id not in below_ids)
        self._obstacles = shapely.union_all([each.outline for each in others])
        if not self.base and len(self.scene.surfaces) > 1:
            self._obstacles |= furniture_area(self.scene)
        if self.base:
            self._bounds = regions.room_on(self.base, max(things, key=areas.radius_of))
        else:  # The arm has to reach the things, so it can reach the space between them too.
            in_view_m = self._centers_m[[each.visible_fraction > 0 for each in things]]
            around_things = MultiPoint(in_view_m).convex_hull.buffer(_IN_PLACE_M)
            self._bounds = regions.working_part(self.scene) | around_things
            if self.zone:
                self._bounds &= self.zone

    def layouts(self) -> Iterator[FloatArray]:
        """The layouts that are within bounds and clear of other things, fewest moves first."""
        if self._bounds.is_empty:
            return
        layouts_m, costs = (np.concatenate(each) for each in zip(*self._candidates(), strict=True))
        travel_m = np.linalg.norm(layouts_m - self._centers_m, axis=2)
        move_counts = (~self._stays(layouts_m)).sum(axis=1)
        costs = costs + move_counts + _COST_PER_M * travel_m.mean(axis=1)
        is_inside = shapely.contains_xy(self._bounds, layouts_m[..., 0], layouts_m[..., 1])
        for index in np.argsort(costs, kind="stable"):
            if not (move_counts[index] or self.zone) or (
                is_inside[index].all() and self._is_clear(layouts_m[index])
            ):
                yield layouts_m[index]

    def order_of_moves(self, layout_m: FloatArray) -> list[int] | None:
        """The things to move, such that each one's place is free by then. None if there is none."""
        moving = np.flatnonzero(~self._stays(layout_m)).tolist()
        sorter: TopologicalSorter[int] = TopologicalSorter()
        for i in moving:
            needed = self._placed(i, layout_m[i]).outline.buffer(_CLEARANCE_M)
            covers = entities_on(self._things[i], self.scene)
            others = ((j, self._things[j]) for j in moving if j != i)
            sorter.add(i, *(j for j, e in others if e in covers or e.outline.intersects(needed)))
        try:
            return list(sorter.static_order())
        except CycleError:
            return None

    def move(self, index: int, slot_m: FloatArray) -> Move:
        thing, base = self._things[index], self.base
        origin_m = base.center_m[:2] if base else np.zeros(2)
        return replace(
            arrangements.upon(thing, base) if base else Move(thing, Relation.AT),
            area=areas.area_of(areas.around(slot_m), [slot_m], origin_m),
            turn_rad=self._turns_rad[index],
            place_name="in the row",
        )

    def _candidates(self) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Batches of layouts with their extra costs: through things as they stand, or anywhere."""
        centers_m, count = self._centers_m, len(self._things)
        places = np.arange(count)[:, None] * self.axis
        low_m, high_m = np.reshape(self._bounds.bounds, (2, 2))
        step_m = max(
            _GRID_STEP_M / (2 if self.base else 1), (high_m - low_m).max() / _MAX_GRID_SIDE
        )
        grid_m = np.stack(np.meshgrid(*map(np.arange, low_m, high_m, (step_m, step_m))), axis=-1)
        for gap_m, cost in ((_GAP_M, 0.0), (_TIGHT_GAP_M, _COST_OF_A_TIGHT_ROW)):
            offsets_m = places * (self._touching_pitch_m + gap_m)
            starts_m = np.vstack([centers_m - offsets_m, grid_m.reshape(-1, 2)])
            yield starts_m[:, None] + offsets_m, np.full(len(starts_m), cost)
        for i, j in combinations(range(count), 2):
            pitch_m = float((centers_m[j] - centers_m[i]) @ self.axis) / (j - i)
            if _KEPT_GAPS_M[0] <= pitch_m - self._touching_pitch_m <= _KEPT_GAPS_M[1]:
                start_m = (centers_m - pitch_m * places)[[i, j]].mean(axis=0)
                yield (start_m + pitch_m * places)[None], np.zeros(1)

    def _stays(self, layouts_m: FloatArray) -> np.typing.NDArray[np.bool_]:
        is_there = np.linalg.norm(layouts_m - self._centers_m, axis=-1) <= _IN_PLACE_M
        return np.asarray(is_there & self._may_stay)

    def _is_clear(self, layout_m: FloatArray) -> bool:
        """Whether nothing else stands in the row, or too close to a thing that is moved into it."""
        if self._obstacles.is_empty:
            return True
        line = LineString(layout_m[[0, -1]])
        return self._obstacles.distance(line) > self._half_width_m and all(
            self._obstacles.distance(self._placed(i, layout_m[i]).outline) > _CLEARANCE_M
            for i in np.flatnonzero(~self._stays(layout_m)).tolist()
        )

    def _placed(self, index: int, center_m: FloatArray) -> Entity:
        return areas.moved_to(self._things[index], center_m, self._turns_rad[index] or 0.0)

    def _aligning_turn_rad(self, thing: Entity) -> float | None:
        """The smallest turn that squares a thing with the row. None for a round one."""
        if not has_heading(thing):
            return None
        turn_rad = remainder(np.arctan2(self.axis[1], self.axis[0]) - thing.yaw_rad, np.pi / 2)
        return turn_rad if abs(turn_rad) > _ALIGNED_RAD else 0.0
