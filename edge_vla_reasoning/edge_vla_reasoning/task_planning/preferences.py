"""Ranks things and targets where the user leaves the choice to the robot. Lower is better."""

from typing import NamedTuple

import numpy as np

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis.stacking import entities_on, may_hide_another
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.progress import Background
from edge_vla_reasoning.grounding.recogniser import Recogniser

_FINGER_ROOM_M = 0.02
_EASY_WIDTH_M = 0.07  # Most grippers open this far.
_EASY_HEIGHT_M = 0.01
_SAME_SIZE_M = 0.006
_MIN_HELD_HEIGHT_M = 0.02


class Traits(NamedTuple):
    """What makes two things a matching pair."""

    sides_m: FloatArray
    solid: str
    colour: str


def traits_of(entity: Entity, recogniser: Recogniser) -> Traits:
    return Traits(np.sort(entity.size_m), solid_of(entity), recogniser.main_colour(entity))


def mismatch(one: Traits, other: Traits) -> float:
    """The cost of pairing two things. It outweighs a tight grasp, but not having to uncover."""
    differs = np.abs(one.sides_m - other.sides_m).max() > _SAME_SIZE_M or one.solid != other.solid
    return 2.0 * bool(differs) + 1.5 * (one.colour != other.colour)


def is_held(entity: Entity, scene: Scene) -> bool:
    """Whether the entity is in the gripper. The agent adds it to the scene, unseen and aloft."""
    height_m = entity.bottom_z_m - scene.surface_of(entity).z_m
    return not (entity.visible_fraction or entity.support_id) and height_m > _MIN_HELD_HEIGHT_M


def effort(thing: Entity, scene: Scene, background: Background) -> float:
    """How much trouble, or disturbance of the user's work, taking this thing would be."""
    if is_held(thing, scene):
        return -10.0
    stacked = entities_on(thing, scene)
    neighbours = (
        each
        for each in scene.entities
        if each is not thing and not each.is_flat and each.id != thing.support_id
    )
    is_tight = any(thing.outline.distance(each.outline) < _FINGER_ROOM_M for each in neighbours)
    is_awkward = thing.size_m[:2].min() > _EASY_WIDTH_M or thing.height_m < _EASY_HEIGHT_M
    # It may have been put there on purpose.
    is_put_away = bool(thing.support_id) or scene.surface_of(thing) is not scene.surfaces[0]
    return float(
        20 * (not thing.visible_fraction or not len(thing.points_m))
        + 8 * len(stacked)
        + 6 * (thing.id in background.recent)
        + 5 * is_put_away
        + 4 * bool(is_awkward or may_hide_another(thing, scene))
        + is_tight
        + np.linalg.norm(thing.center_m[:2])  # Of equals, the nearest is surest to be in reach.
    )


def target_effort(target: Entity, thing: Entity, scene: Scene) -> float:
    """Prefers an empty target, then one that is near the thing."""
    distance_m = np.linalg.norm((target.center_m - thing.center_m)[:2])
    return float(
        20 * (not target.visible_fraction or solid_of(target) == "ball")
        + 10 * (thing.support_id == target.id)
        + 2 * len(entities_on(target, scene))
        + distance_m
    )
