"""What the hand did to the table, worked out from the arm's states and the look before.

The arm hides its own work from the camera, and a policy does not say what it grasps.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from shapely.geometry import Point

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_skills.policy.feedback.episode import Moment

# How far outside a thing's box the point between the fingertips may be while they grip it.
_GRIP_SLACK_M = 0.025
_SAME_SIZE_M, _SAME_SIZE_SHARE = 0.01, 0.25


@dataclass(frozen=True, eq=False, kw_only=True)
class Hold:
    """One spell with a load in the hand.

    Attributes:
        thing: As it stood when gripped. None if nothing was known to be there.
        gripped_s: When the spell began.
        released_s: When it ended, or None if it lasts.
        lift_m: How far above the grip the hand was at the spell's last moment.
        fall_m: How far the load had to fall when it left the hand.
    """

    thing: Entity | None
    gripped_s: float
    released_s: float | None
    lift_m: float
    fall_m: float


@dataclass(frozen=True, eq=False)
class Handling:
    """The holds in order, and the table as they should have left it."""

    holds: tuple[Hold, ...]
    expected: Scene

    @property
    def current(self) -> Hold | None:
        return self.holds[-1] if self.holds and self.holds[-1].released_s is None else None


def tip_m(moment: Moment) -> FloatArray:
    """The point between the fingertips."""
    return moment.arm.tool_to_base[:3, 3]


def trace_handling(before: Scene, moments: Sequence[Moment]) -> Handling:
    holds, scene = [], before
    for holding, group in itertools.groupby(range(len(moments)), lambda i: moments[i].arm.holding):
        if not holding:
            continue
        spell = list(group)
        first, last = spell[0], spell[-1]
        grip_m = _lowest_tip_m(moments[max(first - 1, 0) : first + 1])
        thing = scene.find(moments[first].arm.held_id) or _thing_at(grip_m, scene)
        is_over, fall_m = last + 1 < len(moments), 0.0
        if thing and is_over:
            release_m = _lowest_tip_m(moments[last : last + 2])
            scene, fall_m = _set_down(thing, release_m - grip_m, scene)
        holds.append(
            Hold(
                thing=thing,
                gripped_s=moments[first].time_s,
                released_s=moments[last + 1].time_s if is_over else None,
                lift_m=float(tip_m(moments[last])[2] - grip_m[2]),
                fall_m=fall_m,
            )
        )
    return Handling(tuple(holds), scene)


def successors(expected: Scene, seen: Scene) -> dict[int, int]:
    """Old ids to new, for things that perception lost and then found again under another id.

    It was not told what the hand had taken. A newcomer counts only if it has the lost thing's size
    and lies where the hand left that.
    """
    newcomers = [each for each in seen.entities if expected.find(each.id) is None]
    renamed = {}
    for lost in expected.entities:
        if seen.find(lost.id) is None:
            heir = next((each for each in newcomers if _could_be(lost, each)), None)
            if heir:
                newcomers.remove(heir)
                renamed[lost.id] = heir.id
    return renamed


def with_old_ids(seen: Scene, renamed: dict[int, int]) -> Scene:
    old = {new: was for was, new in renamed.items()}
    entities = tuple(
        replace(
            each, id=old.get(each.id, each.id), support_id=old.get(each.support_id, each.support_id)
        )
        for each in seen.entities
    )
    return replace(seen, entities=entities)


def _lowest_tip_m(moments: Sequence[Moment]) -> FloatArray:
    """The fingers acted between two samples, and a hand does so at the bottom of its way."""
    return min(map(tip_m, moments), key=lambda each: float(each[2]))


def _thing_at(grip_m: FloatArray, scene: Scene) -> Entity | None:
    candidates = [
        each
        for each in scene.entities
        if not each.is_flat
        and each.outline.distance(Point(grip_m[:2])) <= _GRIP_SLACK_M
        and each.bottom_z_m - _GRIP_SLACK_M <= grip_m[2] <= each.top_z_m + _GRIP_SLACK_M
    ]

    # A container is around its contents, so it is gripped only if none of them is.
    def rank(each: Entity) -> tuple[bool, float]:
        return each.is_hollow, float(np.linalg.norm(each.center_m - grip_m))

    return min(candidates, key=rank, default=None)


def _set_down(thing: Entity, carried_m: FloatArray, scene: Scene) -> tuple[Scene, float]:
    """The scene with the thing on whatever is under it, and how far it falls to there."""
    others = [each for each in scene.entities if each.id != thing.id]
    spot = Point((thing.center_m + carried_m)[:2])
    floors = [(scene.table_z_m, NO_ENTITY)] + [
        (each.bottom_z_m if each.is_hollow else each.top_z_m, each.id)
        for each in others
        if each.outline.contains(spot)
    ]
    floor_z_m, support_id = max(floors)
    shift_m = np.array([carried_m[0], carried_m[1], floor_z_m - thing.bottom_z_m])
    landed = replace(
        thing,
        center_m=thing.center_m + shift_m,
        footprint_m=thing.footprint_m + shift_m[:2],
        support_id=support_id,
        visible_fraction=1.0,
    )
    return replace(scene, entities=(*others, landed)), float(carried_m[2] - shift_m[2])


def _could_be(lost: Entity, found: Entity) -> bool:
    sizes = zip(sorted(lost.size_m[:2]), sorted(found.size_m[:2]), strict=True)
    return (
        (lost.is_flat) == (found.is_flat)
        and lost.outline.intersects(found.outline)
        and all(abs(old - new) <= _SAME_SIZE_M + _SAME_SIZE_SHARE * old for old, new in sizes)
    )
