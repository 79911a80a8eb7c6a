"""Finds how to put an object in a container of any shape, by lowering it to its first contact.

Each pose is lowered onto the relief of the container, its contents and its neighbours. The object
comes to rest where its centre of mass is lowest, so it is let go only at or just above that pose.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial.transform import Rotation

from edge_vla_common.geometry.transforms import FloatArray, Transform, make_transform, yaw_rotation
from edge_vla_common.scene_analysis.shapes import bounding_sides_m
from edge_vla_common.types.grasp import Grasp, GripperGeometry
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_control.grasping import stability
from edge_vla_control.grasping.destination import Destination
from edge_vla_control.model.height_fields import Grid, Indices, columns_of

_MARGIN_M = 0.003  # The smallest sideways gap to a wall or a neighbour.
_ROOMY_MARGIN_M = 0.012  # The gap that is preferred.
# Further gaps for a long object, as fractions of its length. It may have twisted in the fingers.
_TWIST_MARGINS = (0.11, 0.17)
_DEPTH_ERROR_M = 0.002  # The relief is raised by this, as a fitted surface may be too low.
_HAND_GAP_M = 0.002  # The smallest gap under the gripper.
_FINGER_GAPS_M = (0.012, 0.007, 0.004, 0.0025)  # How far each finger may open, widest first.
_HAND_REACH_M = 0.2  # How far the relief extends around the container, for the gripper.
_NARROW_M = 0.14  # A narrower container gets a finer grid.
_BELOW_RIM_M = 0.005  # The opening is where the container is at least this far below its top.
_MAX_DISH_DEPTH = 0.11  # Of its width. On a shallower container an object may rest on the rim.
_CONTACT_M = 0.004  # A part of the underside that is this close to the relief carries weight.
_MAX_UPRIGHT_FALL_M = 0.008  # Replaces `MAX_FALL_M` for an object that could topple or spill.
_RIM_INSET = 0.08  # Of the opening's width. A centre of mass nearer the rim could tip both over.
_POSITIONS = 500  # About this many positions are tried at each orientation.
_KEPT_LEVEL, _KEPT_TILTED = 40, 10  # How many of them are then tried with the gripper.
_YAWS_RAD = np.radians(np.arange(0.0, 360.0, 15.0))
_PITCHES_RAD = np.radians([8, 16, 24, 32, 40, 48, 56, 64, 76, 90])
# Costs are in metres: each is equivalent to letting the object go that much higher.
_COST_PER_M_OFF_CENTRE = 0.03
_COST_PER_RAD = 0.001
_COST_OF_A_TIGHT_FIT = 0.008
_COST_OF_REACHING_BACK = 0.01  # For a gripper that points at the robot's base.


class Release(NamedTuple):
    """The motion of the object to where it is let go, and the gripper's opening there."""

    motion: Transform
    opening_m: float


class _Poses(NamedTuple):
    """The object at one orientation, lowered to contact at several positions."""

    rotation: FloatArray
    anchor_m: FloatArray  # The object's point that is above each cell, before it is moved.
    cells: Indices
    anchor_z_m: FloatArray
    falls_m: FloatArray  # How far the centre of mass is above that of the lowest pose.
    costs: FloatArray


class Lowering:
    """The ways to put one entity in a destination's container.

    Attributes:
        problem: Why the poses so far have failed, as a clause. Empty if they only lack room.
    """

    def __init__(
        self, scene: Scene, entity: Entity, destination: Destination, gripper: GripperGeometry
    ) -> None:
        assert destination.target is not None
        self._entity, self._container = entity, destination.target
        self._destination, self._gripper = destination, gripper
        self.problem = ""
        columns = columns_of(entity)
        self._underside_m = np.column_stack([columns.xy_m, columns.lower_z_m])
        self._surface_m = np.vstack([self._underside_m, np.column_stack(columns[::2])])
        self._mass_m = columns.center_of_mass_m
        is_delicate = stability.is_delicate(entity)
        self._max_fall_m = _MAX_UPRIGHT_FALL_M if is_delicate else stability.MAX_FALL_M

        container, size_m = self._container, bounding_sides_m(self._container)
        reach_m = np.linalg.norm(size_m) / 2 + max(_HAND_REACH_M, entity.size_m.max())
        margin_cells = 2 if size_m.max() < _NARROW_M else 1
        self._grid = grid = Grid(container.center_m[:2], float(reach_m), _MARGIN_M / margin_cells)
        ground_z_m = scene.surface_of(container).z_m
        own_m = grid.relief_m([container], ground_z_m)
        others = [
            each
            for each in scene.entities
            if each.id not in (entity.id, container.id)
            and each.bottom_z_m < container.top_z_m + entity.height_m  # Not on a board above.
            and not each.is_flat
        ]
        relief_m = np.maximum(own_m, grid.relief_m(others, ground_z_m)) + _DEPTH_ERROR_M
        offsets = np.arange(-margin_cells, margin_cells + 1)
        disc = np.hypot(offsets, offsets[:, None]) <= margin_cells + 0.5
        self._relief_m = ndimage.maximum_filter(relief_m, footprint=disc)
        margins_m = [_ROOMY_MARGIN_M]
        if stability.is_long(entity):
            margins_m += list(entity.size_m.max() * np.array(_TWIST_MARGINS))
        self._roomy_reliefs_m = [
            ndimage.maximum_filter(relief_m, 2 * int(each / grid.step_m) + 1) for each in margins_m
        ]

        is_wall = ndimage.binary_dilation(own_m > container.top_z_m - _BELOW_RIM_M)
        labels, count = ndimage.label(~is_wall)
        cells = np.flatnonzero((labels > 0) & (labels != labels[0, 0]))
        self._cells, self._opening = cells, shapely.MultiPoint(grid.xy_m(cells[::3])).convex_hull
        self._depth_m = container.top_z_m - float(own_m.take(cells).min(initial=np.inf))
        self._is_dish = count == 2 and self._depth_m < _MAX_DISH_DEPTH * size_m.min()
        if self._opening.area:
            # Thin the cells out evenly, but keep the middle one, which a tight fit needs.
            stride = int(np.ceil(np.sqrt(len(cells) / _POSITIONS)))
            steps = np.round(
                (grid.xy_m(cells) - self._opening.centroid.coords[0]) / grid.step_m + 1e-6
            )
            self._cells = cells[(steps % stride == 0).all(axis=1)]

    def releases(self, grasp: Grasp) -> Iterator[Release]:
        """The releases with room for the gripper, best first. Level ones precede tilted ones."""
        if self._opening.area:
            yield from self._with_gripper(self._level, grasp)
            if not any(len(each.cells) for each in self._level):
                yield from self._with_gripper(self._tilted, grasp)

    @cached_property
    def _level(self) -> list[_Poses]:
        rotations = [yaw_rotation(turn_rad) for turn_rad in self._turns_rad]
        return self._lowered(rotations, self._entity.center_m, is_level=True)

    @cached_property
    def _tilted(self) -> list[_Poses]:
        """Poses of a long object with either end down."""
        entity, size_m = self._entity, self._entity.size_m
        is_free = self._destination.turn_rad is None
        if entity.is_hollow or self._is_dish or not (stability.is_long(entity) and is_free):
            return []
        poses = []
        for end in np.outer([1, -1], entity.rotation[:, size_m[:2].argmax()]):
            hinge = np.cross((0, 0, 1), end)
            pitches = Rotation.from_rotvec(np.outer(_PITCHES_RAD, hinge)).as_matrix()
            rotations = [yaw_rotation(turn) @ each for turn in self._turns_rad for each in pitches]
            reach_m = self._surface_m @ end
            tip_m = self._surface_m[reach_m > reach_m.max() - 0.01].mean(axis=0)
            poses += self._lowered(rotations, tip_m, is_level=False)
        return poses

    @property
    def _turns_rad(self) -> FloatArray:
        if self._destination.turn_rad is not None:
            return np.array([self._destination.turn_rad])
        return np.asarray(self._container.yaw_rad - self._entity.yaw_rad + _YAWS_RAD)

    def _lowered(
        self, rotations: list[FloatArray], anchor_m: FloatArray, *, is_level: bool
    ) -> list[_Poses]:
        """The best poses at each rotation that are inside, and close to the lowest of them all."""
        grid, destination, xy_m = self._grid, self._destination, self._grid.xy_m(self._cells)
        points_m = (self._underside_m if is_level else self._surface_m) - anchor_m
        marks_m = np.array([self._mass_m, self._entity.center_m]) - anchor_m
        inner = self._opening.buffer(-_RIM_INSET * np.sqrt(self._opening.area))
        found, lowest_m, lowest_over_m = [], np.inf, np.inf
        for rotation in rotations:
            offsets_m, (mass_m, center_m) = points_m @ rotation.T, marks_m @ rotation.T
            z_m = -grid.gaps_m(self._relief_m, self._cells, offsets_m).min(axis=1)
            height_m = np.ptp(offsets_m[:, 2]) if not is_level else self._entity.height_m
            dip_m = max(_BELOW_RIM_M, min(self._depth_m, height_m) / 2)
            dip_m += 0.0 if is_level else _CONTACT_M  # A rounded end is higher than its samples.
            is_in = z_m + offsets_m[:, 2].min() < self._container.top_z_m - dip_m
            if self._is_dish:
                is_in = z_m + offsets_m[:, 2].min() < self._container.top_z_m + _BELOW_RIM_M
            if destination.area:
                is_in &= shapely.contains_xy(destination.area, *(xy_m + center_m[:2]).T)
            if destination.avoided:
                outline = shapely.MultiPoint(offsets_m[:, :2]).convex_hull
                moved_m = shapely.get_coordinates(outline) + xy_m[:, None]
                is_in &= (
                    shapely.distance(destination.avoided, shapely.polygons(moved_m)) > _MARGIN_M
                )
            if is_in.any():
                is_over = shapely.contains_xy(inner, *(xy_m + mass_m[:2]).T)
                is_over &= shapely.contains_xy(self._opening, *(xy_m + center_m[:2]).T)
                mass_z_m = np.where(is_in, z_m + mass_m[2], np.inf)
                over_z_m = np.where(is_over, mass_z_m, np.inf)
                lowest_m = min(lowest_m, mass_z_m.min())
                lowest_over_m = min(lowest_over_m, over_z_m.min())
                found.append((rotation, offsets_m, z_m, over_z_m))
        # A level object stays where it is put, but a tilted one slides to its lowest pose.
        if np.isinf(lowest_over_m) or (not is_level and lowest_over_m > lowest_m + _CONTACT_M):
            self.problem = self.problem or ("it would tip out" if found else "")
            return []

        # Leave the middle free if more objects follow.
        off_center_m = shapely.distance(self._opening.centroid, shapely.points(xy_m))
        off_center_m *= -1 if destination.is_one_of_many else 1
        poses = []
        for rotation, offsets_m, z_m, mass_z_m in found:
            kept = np.flatnonzero(mass_z_m - lowest_over_m <= self._max_fall_m)
            tightness = np.zeros(len(kept))
            for roomy_m in self._roomy_reliefs_m:
                roomy_z_m = -grid.gaps_m(roomy_m, self._cells[kept], offsets_m).min(axis=1)
                tightness += np.minimum((roomy_z_m - z_m[kept]) / (2 * _ROOMY_MARGIN_M), 1.0)
            falls_m = mass_z_m[kept] - lowest_over_m
            costs = falls_m + _COST_OF_A_TIGHT_FIT * tightness
            costs += _COST_PER_M_OFF_CENTRE * off_center_m[kept]
            costs += _COST_PER_RAD * Rotation.from_matrix(rotation).magnitude()
            best = costs.argsort()[: _KEPT_LEVEL if is_level else _KEPT_TILTED]
            if is_level and (stability.is_tall(self._entity) or self._is_dish):
                best = best[[self._stands(self._cells[kept[i]], rotation) for i in best]]
            if len(best):
                cells, anchor_z_m = self._cells[kept[best]], z_m[kept[best]]
                poses.append(
                    _Poses(rotation, anchor_m, cells, anchor_z_m, falls_m[best], costs[best])
                )
        if not poses:
            self.problem = "it would topple"
        return poses

    def _stands(self, cell: int, rotation: FloatArray) -> bool:
        """Whether the level object's contacts surround its centre of mass, or it lies low."""
        offsets_m = (self._underside_m - self._entity.center_m) @ rotation.T
        gaps_m = self._grid.gaps_m(self._relief_m, np.array([cell]), offsets_m)[0]
        is_low = offsets_m[:, 2].min() - gaps_m.min() < self._container.top_z_m - _BELOW_RIM_M
        if is_low and not stability.is_tall(self._entity):
            return True
        mass_m = rotation @ (self._mass_m - self._entity.center_m)
        return stability.support_margin_m(offsets_m[gaps_m < gaps_m.min() + _CONTACT_M], mass_m) > 0

    def _with_gripper(self, choices: list[_Poses], grasp: Grasp) -> Iterator[Release]:
        """Raise each pose until the gripper is clear, and keep it if the fall is still short."""
        gaps_m = np.array(_FINGER_GAPS_M)
        openings_m = np.minimum(grasp.width_m + 2 * gaps_m, self._gripper.max_opening_m)
        # A wall may be nearer than measured, so a wider opening needs as much room outside it.
        spans_m = openings_m + 2 * np.append(gaps_m[:-1], 0.0)
        hands_m = [hand_points_m(self._gripper, replace(grasp, opening_m=each)) for each in spans_m]

        def rises_m(poses: _Poses, hand_m: FloatArray, which: slice | list[int]) -> FloatArray:
            offsets_m = (hand_m - poses.anchor_m) @ poses.rotation.T
            gaps_m = self._grid.gaps_m(self._relief_m, poses.cells[which], offsets_m).min(axis=1)
            return np.asarray(np.maximum(_HAND_GAP_M - gaps_m - poses.anchor_z_m[which], 0.0))

        outward = np.append(self._container.center_m[:2], 0.0)
        outward /= max(float(np.linalg.norm(outward)), 1e-9)
        ranked, least_fall_m = [], np.inf
        for poses in choices:
            rise_m = rises_m(poses, hands_m[-1], np.s_[:])
            falls_m = poses.falls_m + rise_m
            least_fall_m = min(least_fall_m, falls_m.min())
            costs = np.where(falls_m <= self._max_fall_m, poses.costs + rise_m, np.inf)
            costs -= _COST_OF_REACHING_BACK * (outward @ poses.rotation @ grasp.approach)
            if np.isfinite(costs[best := int(costs.argmin())]):
                # Prefer a pose with room to open wide, which keeps the gripper from the walls.
                is_tight = rises_m(poses, hands_m[0], np.s_[:]) > rise_m + 0.001
                costs += _COST_OF_A_TIGHT_FIT / 2 * is_tight
                best = int(costs.argmin())
                ranked.append((float(costs[best]), poses, best, float(rise_m[best])))
        if choices and not ranked:
            self.problem = (
                f"the fingers do not fit in, so it would fall {least_fall_m * 100:.0f} cm or more"
            )
        for _, poses, best, least_rise_m in sorted(ranked, key=lambda each: each[0]):
            for opening_m, hand_m in zip(openings_m, hands_m, strict=True):
                if (needed_m := float(rises_m(poses, hand_m, [best])[0])) <= least_rise_m + 0.001:
                    z_m = poses.anchor_z_m[best] + needed_m
                    place_m = np.append(self._grid.xy_m(poses.cells[best]), z_m)
                    motion = make_transform(
                        poses.rotation, place_m - poses.rotation @ poses.anchor_m
                    )
                    yield Release(motion, float(opening_m))
                    break


def hand_points_m(gripper: GripperGeometry, grasp: Grasp) -> FloatArray:
    """Points of the palm and of the space that the opening fingers sweep, in the base frame."""
    finger, palm_m = gripper.finger, np.array(gripper.palm_size_m)
    outer_m = grasp.opening_m / 2 + finger.thickness_m
    finger_m = _box_points_m(
        np.array([-finger.width_m / 2, grasp.width_m / 2, -finger.length_m]),
        np.array([finger.width_m / 2, outer_m, 0.0]),
        0.008,
    )
    behind_m = np.array([0, 0, finger.length_m + palm_m[2] / 2])
    local_m = np.vstack(
        [finger_m, finger_m * (1, -1, 1), _box_points_m(-palm_m / 2, palm_m / 2, 0.016) - behind_m]
    )
    return np.asarray(local_m @ grasp.tool_to_base[:3, :3].T + grasp.tip_m)


def _box_points_m(low_m: FloatArray, high_m: FloatArray, spacing_m: float) -> FloatArray:
    """Points on a box's faces, with its corners."""
    counts = np.ceil((high_m - low_m) / spacing_m).astype(int) + 1
    points_m = np.stack(np.meshgrid(*map(np.linspace, low_m, high_m, counts)), -1).reshape(-1, 3)
    return np.asarray(points_m[((points_m == low_m) | (points_m == high_m)).any(axis=1)])
