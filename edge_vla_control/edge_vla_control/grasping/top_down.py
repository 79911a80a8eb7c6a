"""Grasps from above, from an entity's outline and points."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from shapely.geometry import Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_from_rpy
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_control.model import shapes
from edge_vla_description.gripper import Gripper

FINGER_GAPS_M = (0.012, 0.007, 0.004)
"""The gaps beside each finger that are tried, widest first."""

_LEAST_GAP_M = 0.0025
_NEIGHBOUR_MARGIN_M = 0.002
_PALM_MARGIN_M = 0.012
_PAST_THE_MIDDLE_M = 0.008
_LEAST_DEPTH_M = 0.003
_SHALLOW_DEPTH_M = 0.018
_LEAST_WIDTH_M = 0.005


@dataclass(frozen=True, eq=False)
class Grasp:
    """Where the fingertips go.

    Attributes:
        tip_m: The point midway between them.
        yaw_rad: The heading along which they close.
        width_m: What they should measure once closed.
        opening_m: Their gap on the way down.
        depth_m: How far below the object's top they reach.
        penalty_s: How much travel a better grasp would be worth.
    """

    tip_m: FloatArray
    yaw_rad: float
    width_m: float
    opening_m: float
    depth_m: float
    penalty_s: float


def pointing_down(tip_m: FloatArray, yaw_rad: float) -> Transform:
    """The tool's pose with its fingers closing along a heading."""
    return transform_from_rpy(tip_m, (np.pi, 0.0, yaw_rad + np.pi / 2))


class Clutter:
    """The raised things around, seen from above, for quick tests of room."""

    def __init__(self, entities: Iterable[Entity], gripper: Gripper) -> None:
        self._gripper = gripper
        self._things = [
            (shapes.blocking_outline(entity), entity.top_z_m)
            for entity in entities
            if not entity.is_flat
        ]

    def has_room(self, outline: Polygon, bottom_z_m: float, margin_m: float) -> bool:
        """Whether an outline can come straight down to a height."""
        return all(
            top_z_m <= bottom_z_m or thing.distance(outline) >= margin_m
            for thing, top_z_m in self._things
        )

    def widest_opening_m(self, tip_m: FloatArray, yaw_rad: float, width_m: float) -> float | None:
        """The opening around this width with which the hand can come down, if there is one."""
        finger, (palm_across_m, palm_along_m, _) = self._gripper.finger, self._gripper.palm_size_m
        margin_m = _NEIGHBOUR_MARGIN_M
        palm = shapes.rectangle(tip_m[:2], yaw_rad, (palm_along_m, palm_across_m))
        if not self.has_room(palm, tip_m[2] + finger.length_m - margin_m, margin_m):
            return None
        for gap_m in FINGER_GAPS_M:
            opening_m = min(width_m + 2 * gap_m, self._gripper.max_opening_m)
            span = (opening_m + 2 * finger.thickness_m, finger.width_m)
            fingers = shapes.rectangle(tip_m[:2], yaw_rad, span)
            # Spare room is shared between the object's side of a finger and the neighbour's.
            if self.has_room(fingers, tip_m[2] - margin_m, max(margin_m, gap_m / 2)):
                return opening_m
        return None


def find_grasps(
    scene: Scene,
    entity: Entity,
    name: str,
    gripper: Gripper,
    fingertip_clearance_m: float,
    *,
    near_top: bool = False,
) -> list[Grasp]:
    """Every grasp with room for the hand, or ``NOT_GRASPABLE`` with the reason.

    ``near_top`` is for a thing that may stand on another, which a deep grasp would take too.
    """
    others = [each for each in scene.entities if each.id != entity.id]
    if any(each.support_id == entity.id for each in others):
        raise _not_graspable(f"Something rests on or in {name}. Move that first.")
    depths_m = _depths_m(scene, entity, gripper, fingertip_clearance_m)
    if entity.is_flat or not depths_m:
        raise _not_graspable(f"The fingers cannot grip {name}: it is too flat.")
    depths_m = depths_m[-1:] if near_top else depths_m
    clutter = Clutter(others, gripper)
    widest_m = gripper.max_opening_m - 2 * _LEAST_GAP_M
    grasps, widths_m = [], []
    for rank, depth_m in enumerate(depths_m):
        tip_z_m = entity.top_z_m - depth_m
        for center_m, yaw_rad, width_m, offset_m in _pinches(_section(entity, tip_z_m), gripper):
            widths_m.append(width_m)
            tip_m = np.array([*center_m, tip_z_m])
            if not _LEAST_WIDTH_M <= width_m <= widest_m:
                continue
            if opening_m := clutter.widest_opening_m(tip_m, yaw_rad, width_m):
                tightness = 1 - (opening_m - width_m) / 2 / FINGER_GAPS_M[0]
                penalty_s = 1.0 * tightness + 0.6 * rank + 30 * offset_m + 2 * width_m
                grasps.append(Grasp(tip_m, yaw_rad, width_m, opening_m, depth_m, penalty_s))
    if grasps:
        return grasps
    if min(widths_m, default=0.0) > widest_m:
        raise _not_graspable(
            f"The fingers cannot grip {name}: it is {min(widths_m) * 1000:.0f} mm wide, and they "
            f"take at most {widest_m * 1000:.0f} mm."
        )
    if max(widths_m, default=0.0) < _LEAST_WIDTH_M:
        raise _not_graspable(f"The fingers cannot grip {name}: it is too thin.")
    raise no_finger_room(name)


def no_finger_room(name: str) -> EdgeVlaError:
    return _not_graspable(f"There is no room for the hand around {name}. Move its neighbours away.")


def _not_graspable(message: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.NOT_GRASPABLE, message)


def _depths_m(scene: Scene, entity: Entity, gripper: Gripper, clearance_m: float) -> list[float]:
    """Past the middle, which a ball needs; then, for upright sides, just below the top."""
    floor_m = max(entity.bottom_z_m, scene.table_z_m)
    support = scene.find(entity.support_id)
    if support and support.is_hollow:
        floor_m = max(floor_m, shapes.floor_z_m(support, entity.outline.buffer(0.02)))
    height_m = entity.top_z_m - floor_m
    deep_m = min(
        height_m / 2 + _PAST_THE_MIDDLE_M,
        height_m - clearance_m,
        gripper.finger.length_m - _PALM_MARGIN_M,
    )
    if deep_m < _LEAST_DEPTH_M:
        return []
    if deep_m > _SHALLOW_DEPTH_M + 0.005 and shapes.has_flat_top(entity):
        return [deep_m, _SHALLOW_DEPTH_M]
    return [deep_m]


def _section(entity: Entity, tip_z_m: float) -> Polygon:
    """The outline of the part between the fingers, which on a bottle is only its neck."""
    points = entity.points_m
    above = points[points[:, 2] > tip_z_m - 0.005]
    if len(above) >= 10 and entity.visible_fraction > 0.9:
        section = shapes.hull(above)
        if 0 < section.area < 0.5 * entity.outline.area:
            return section
    return entity.outline


def _pinches(
    section: Polygon, gripper: Gripper
) -> Iterator[tuple[FloatArray, float, float, float]]:
    """Centre, heading, width and distance from the centroid of each stable pinch."""
    if section.area <= 0:
        return
    outline, centroid = shapes.corners(section), np.array(section.centroid.coords[0])
    for yaw_rad in _stable_headings(outline):
        along, across = shapes.heading(yaw_rad), shapes.heading(yaw_rad + np.pi / 2)
        length_m = float(np.ptp(outline @ across))
        full_m = float(np.ptp(outline @ along))
        shift_m = min(length_m / 4, length_m / 2 - gripper.finger.width_m / 2)
        for offset_m in (0.0, shift_m, -shift_m) if shift_m > 0.008 else (0.0,):
            middle = centroid + offset_m * across
            band = section.intersection(
                shapes.rectangle(middle, yaw_rad, (4 * full_m, gripper.finger.width_m))
            )
            reach = (shapes.corners(band) - middle) @ along
            width_m = float(np.ptp(reach))
            # Off the centre, only parallel sides keep the object from squirting out.
            if not offset_m or band.area > 0.93 * full_m * gripper.finger.width_m:
                center_m = middle + along * (reach.max() + reach.min()) / 2
                yield center_m, yaw_rad, width_m, abs(offset_m)


def _stable_headings(outline_m: FloatArray) -> list[float]:
    """Squeezed, a thing turns until its width is least. A round one has no preference."""
    yaws = np.radians(np.arange(180.0))
    widths = np.ptp(outline_m @ np.array([np.cos(yaws), np.sin(yaws)]), axis=0)
    if widths.max() < 1.12 * widths.min():
        return [float(yaw) for yaw in yaws[::15]]
    # Worn or noisy corners make the minimum across a long side shallow, hence the narrow window.
    window = np.array([np.roll(widths, shift) for shift in range(-8, 9)])
    headings: list[float] = []
    for yaw in sorted(
        yaws[widths <= window.min(axis=0)], key=lambda y: widths[round(np.degrees(y))]
    ):
        if all(abs(np.sin(yaw - other)) > 0.3 for other in headings):
            headings.append(float(yaw))
    return headings
