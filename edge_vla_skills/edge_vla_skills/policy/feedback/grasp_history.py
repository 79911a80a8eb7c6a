"""Infers what a policy grasped and where it put it, from the arm's states and the initial scene.

This is needed because a policy does not report what it grasps, and the arm blocks the camera.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from shapely.geometry import Point

from edge_vla_common.geometry.transforms import FloatArray, make_transform
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_skills.policy.feedback.episode import ArmSample, Episode

# How far outside an entity's box the tool point may be while the fingers grip it.
_GRIP_SLACK_M = 0.025
# A re-detected entity's sides may differ by this length plus this fraction of the side.
_SIZE_TOLERANCE_M, _SIZE_TOLERANCE_FRACTION = 0.01, 0.25


@dataclass(frozen=True, eq=False, kw_only=True)
class Grasp:
    """One period during which the gripper held something.

    Attributes:
        entity: The held entity, in its pose when gripped. None if no known entity was there.
        is_released: Whether the period has ended.
        lift_m: The tool's height above the grasp point, at the period's last sample.
        fall_m: How far the entity fell when it was released.
    """

    entity: Entity | None
    is_released: bool
    lift_m: float
    fall_m: float


@dataclass(frozen=True, eq=False)
class GraspHistory:
    """The grasps in order, and the scene that they should have produced."""

    grasps: tuple[Grasp, ...]
    expected: Scene

    @property
    def current(self) -> Grasp | None:
        return self.grasps[-1] if self.grasps and not self.grasps[-1].is_released else None

    def new_ids(self, observed: Scene) -> dict[int, int]:
        """Map old ids to new ones, for entities that perception lost and then detected again.

        Perception is not told what a policy picks up. A new entity counts as a lost one only if it
        has the same size, and lies where the gripper left the lost one.
        """
        unmatched = [each for each in observed.entities if self.expected.find(each.id) is None]
        new_ids = {}
        for lost in (each for each in self.expected.entities if observed.find(each.id) is None):
            if match := next(
                (each for each in unmatched if _could_be_same_entity(lost, each)), None
            ):
                unmatched.remove(match)
                new_ids[lost.id] = match.id
        return new_ids

    def with_old_ids(self, observed: Scene) -> Scene:
        """The observed scene, with re-detected entities under their original ids."""
        old_ids = {new_id: old_id for old_id, new_id in self.new_ids(observed).items()}
        entities = tuple(
            replace(
                e, id=old_ids.get(e.id, e.id), support_id=old_ids.get(e.support_id, e.support_id)
            )
            for e in observed.entities
        )
        return replace(observed, entities=entities)


def infer_grasps(episode: Episode) -> GraspHistory:
    """Replay the arm's states over the initial scene."""
    samples, scene, grasps = episode.arm_samples, episode.before, []
    for holding, group in itertools.groupby(range(len(samples)), lambda i: samples[i].arm.holding):
        if not holding:
            continue
        indices = list(group)
        first, last = indices[0], indices[-1]
        grip_m = _lowest_tool_m(samples[max(first - 1, 0) : first + 1])
        entity = scene.find(samples[first].arm.held_id) or _entity_at(grip_m, scene)
        is_released, fall_m = last + 1 < len(samples), 0.0
        if entity and is_released:
            release_m = _lowest_tool_m(samples[last : last + 2])
            scene, fall_m = _set_down(entity, release_m - grip_m, scene)
        lift_m = float(samples[last].tool_m[2] - grip_m[2])
        grasps.append(Grasp(entity=entity, is_released=is_released, lift_m=lift_m, fall_m=fall_m))
    return GraspHistory(tuple(grasps), scene)


def _lowest_tool_m(samples: Sequence[ArmSample]) -> FloatArray:
    """Estimate where the fingers closed or opened: at the lower of the samples around the event."""
    return min((each.tool_m for each in samples), key=lambda tool_m: float(tool_m[2]))


def _entity_at(grip_m: FloatArray, scene: Scene) -> Entity | None:
    candidates = [
        each
        for each in scene.entities
        if not each.is_flat
        and each.outline.distance(Point(grip_m[:2])) <= _GRIP_SLACK_M
        and each.bottom_z_m - _GRIP_SLACK_M <= grip_m[2] <= each.top_z_m + _GRIP_SLACK_M
    ]

    # A container surrounds its contents, so prefer the contents.
    def rank(each: Entity) -> tuple[bool, float]:
        return each.is_hollow, float(np.linalg.norm(each.center_m - grip_m))

    return min(candidates, key=rank, default=None)


def _set_down(entity: Entity, displacement_m: FloatArray, scene: Scene) -> tuple[Scene, float]:
    """Shift an entity and drop it onto what is below. Return the new scene and the fall height."""
    others = [each for each in scene.entities if each.id != entity.id]
    released_m = entity.center_m + displacement_m
    surface = scene.surface_below(released_m)
    supports = [(surface.z_m, NO_ENTITY)] + [
        (each.bottom_z_m if each.is_hollow else each.top_z_m, each.id)
        for each in others
        if scene.surface_of(each) is surface and each.outline.contains(Point(released_m[:2]))
    ]
    support_z_m, support_id = max(supports)
    shift_m = np.array([displacement_m[0], displacement_m[1], support_z_m - entity.bottom_z_m])
    landed = entity.moved(make_transform(np.eye(3), shift_m))
    landed = replace(landed, surface=surface.name, support_id=support_id, visible_fraction=1.0)
    return replace(scene, entities=(*others, landed)), float(displacement_m[2] - shift_m[2])


def _could_be_same_entity(lost: Entity, found: Entity) -> bool:
    sizes = zip(sorted(lost.size_m[:2]), sorted(found.size_m[:2]), strict=True)
    return (
        lost.is_flat == found.is_flat
        and lost.outline.intersects(found.outline)
        and all(
            abs(old - new) <= _SIZE_TOLERANCE_M + _SIZE_TOLERANCE_FRACTION * old
            for old, new in sizes
        )
    )
