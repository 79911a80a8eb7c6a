"""Whether an object stays where it is set down, and how to level one that was picked leaning."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation
from shapely.geometry import MultiPoint, Point, Polygon

from edge_vla_common.geometry.transforms import FloatArray, Transform, make_transform
from edge_vla_common.scene_analysis.shapes import bounding_sides_m, is_prism
from edge_vla_common.types.scene import Entity
from edge_vla_control.model import shapes

MAX_FALL_M = 0.02
"""How far an object's centre of mass may sink once let go, by falling, rolling or leaning."""

_MAX_RESTING_TILT_RAD = np.radians(4)  # A box with a smaller tilt lies on a face.
_MAX_LEVELLING_RAD = np.radians(
    60
)  # The largest turn that lays a leaning object on its widest face.
_TOP_BAND_M = 0.003  # Points this close to an entity's top would touch what is put on it.
# A flat top keeps this fraction of its area in a band a third as deep. A lying cylinder keeps 0.58.
_MIN_FLAT_RATIO = 0.68
_MIN_WHOLE_TOP = 0.4  # A smaller fraction of the footprint is a cap or a knob.
_LONG_ASPECT = 2.0
_TALL_ASPECT = 1.6  # An object that is this much taller than wide topples on a slope.


def is_tall(entity: Entity) -> bool:
    return bool(entity.height_m > _TALL_ASPECT * bounding_sides_m(entity).min())


def is_pendulum(entity: Entity) -> bool:
    """Whether an entity is tall with no flat top, as a bottle is, and so swings below the grip."""
    return is_tall(entity) and not is_prism(entity)


def may_swing(entity: Entity) -> bool:
    """Whether an entity's weight may turn it in the fingers, which meet no flat faces on it."""
    return bool(entity.collision_solids) or is_pendulum(entity)


def is_delicate(entity: Entity) -> bool:
    """Whether an entity could topple or spill, so that it must be set down level."""
    return entity.is_hollow or is_tall(entity)


def is_long(entity: Entity) -> bool:
    """Whether an entity lies along a long axis, so that one end can be tilted into an opening."""
    length_m, width_m = sorted(entity.size_m[:2], reverse=True)
    return bool(length_m > _LONG_ASPECT * max(width_m, entity.size_m[2]))


def flat_top(entity: Entity) -> Polygon:
    """The part of an entity's top that can carry another, which is empty if the top is curved."""
    points_m = entity.points_m
    if entity.is_flat or len(points_m) < 10:
        return entity.outline
    depths_m = np.percentile(points_m[:, 2], 95) - points_m[:, 2]
    top, band = (MultiPoint(points_m[depths_m < n * _TOP_BAND_M]).convex_hull for n in (1, 3))
    if top.area <= _MIN_FLAT_RATIO * band.area:
        return Polygon()
    # A box's or a can's top is its whole footprint, even where something hides a part of it.
    is_whole = top.area > _MIN_WHOLE_TOP * entity.visible_fraction * entity.outline.area
    return entity.outline if is_whole and not entity.collision_solids else top


def support_margin_m(contacts_m: FloatArray, center_of_mass_m: FloatArray) -> float:
    """How far inside the support polygon of some contacts a centre of mass is, or else 0."""
    polygon, center = MultiPoint(contacts_m[:, :2]).convex_hull, Point(center_of_mass_m[:2])
    is_inside = polygon.area > 0 and polygon.contains(center)
    return float(polygon.exterior.distance(center)) if is_inside else 0.0


def levelled(entity: Entity) -> tuple[Entity, Transform]:
    """An entity turned about its centre until it lies on a face of its box, and that motion."""
    uprightness = np.abs(entity.rotation[2])
    if uprightness.max() > np.cos(_MAX_RESTING_TILT_RAD):
        return entity, np.eye(4)
    thinnest = int(entity.size_m.argmin())
    is_within_reach = uprightness[thinnest] > np.cos(_MAX_LEVELLING_RAD)
    axis = thinnest if is_within_reach else int(uprightness.argmax())
    order = np.roll(np.arange(3), 2 - axis)
    sign = np.sign(entity.rotation[2, axis])
    axes, size_m = entity.rotation[:, order] * (1, sign, sign), entity.size_m[order]
    hinge = np.cross(axes[:, 2], (0, 0, 1))
    turn = Rotation.from_rotvec(hinge / np.linalg.norm(hinge) * np.arccos(axes[2, 2])).as_matrix()
    motion = make_transform(turn, entity.center_m - turn @ entity.center_m)
    level = replace(entity, rotation=axes, size_m=size_m, collision_solids=()).moved(motion)
    outline = shapes.rectangle(level.center_m[:2], level.yaw_rad, (size_m[0], size_m[1]))
    return replace(level, footprint_m=shapes.corners(outline)), motion
