"""The built-in grasp generator: ranked antipodal grasps from an entity's partial points.

A plain shape gets its grasps from `top_down`. Any other shape is completed, and searched for
pinches at many orientations of the tool. Costs are in seconds of arm travel, like `Grasp.score`.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import FloatArray, make_transform
from edge_vla_common.scene_analysis.shapes import bounding_sides_m, has_flat_top
from edge_vla_common.scene_analysis.stacking import object_below
from edge_vla_common.types.grasp import Grasp, GraspRequest
from edge_vla_control.grasping.completion import Body, complete
from edge_vla_control.grasping.hand_clearance import HandClearance
from edge_vla_control.grasping.proposals import no_finger_room, not_graspable
from edge_vla_control.grasping.slices import GAPS_M, MIN_GAP_M, Pinches, find_pinches
from edge_vla_control.grasping.top_down import (
    DOWN,
    MIN_WIDTH_M,
    PALM_MARGIN_M,
    PAST_THE_MIDDLE_M,
    SHALLOW_DEPTH_M,
    is_plain,
    plain_grasps,
)
from edge_vla_control.model import shapes

_MIN_POINTS = 10  # Fewer points than this do not describe a shape.
_MIN_BITE_M = 0.0012  # The fingertips must reach at least this far below the entity's top.
_THIN_PART_BITE_M = 0.003  # How far they reach below a thin part's top, if the clearance allows.
_SURE_BITE_M = 0.01  # A shallower grip may be on a bump, unless it reaches down to the floor.
_RIM_BITE_M = 0.028  # The best grip on a container. A deeper one meets the wall's curve.
_MAX_WALL_M = 0.03  # A narrower grip on a container is on its wall.
_UNEVEN_FLOOR_M = 0.008  # A container that rises more around an entity has no level floor there.
_FRICTION = 0.6  # The coefficient assumed at the pads: the tangent of the friction cone's angle.
_MAX_SKEW = 0.25  # If both faces slope the same way by more, the grip would turn the entity.
_MAX_RECESS_M = 0.0045  # Faces that fall away from the pads by more are corners.
_DENSITY_KG_M3 = 500.0  # Used to guess how heavy an entity is.
_HEADINGS_RAD = np.radians(np.arange(0, 180, 10))  # The closing directions tried from above.
_TILTS_RAD = np.radians([25, 55, 90])  # The approaches tried from the side, from the vertical.
_WALL_TILTS_RAD = np.radians([4, 45])  # An approach follows a wall whose tilt is in this range.
_WRIST_MARGIN_M = 0.025  # A level palm stays this far above the floor, since the wrist is thicker.
_GOOD_COST = 2.2  # If the best grasp costs more, side grasps and lower ones are sought too.
_MAX_COST = 5.0  # A costlier grasp usually fails, so a push is better.
_LONG_M, _SWING_ROOM_M = 0.15, 0.028  # A longer entity needs this gap to the palm, to pitch in.
_CUTLERY_HEIGHT_M, _LOW_TIP_COST = 0.025, 0.1  # A lower entity may use the thin parts' clearance.
_MAX_EXTRA_COST = 2.0  # An alternative may cost this much more, or twice that if exhaustive.
_MAX_GRASPS = 16  # For each group of approaches, not counting the flipped copies.
_SAME_TIP_M, _SAME_AXIS_COSINE = 0.014, np.cos(np.radians(22))
# The camera rounds off a narrow ridge, so its top may be this much higher than measured.
_TOP_ERROR_M = 0.006
_BACK_ERROR_M = 0.015  # How far a neighbour may go on behind what a level camera sees of it.
_MAX_LEVER_M = 0.06  # An entity that is held further from its centre of mass swings out of control.
_FINGER_REACH_M = 0.04  # An open finger reaches this far from the entity.
_BATCH = 256  # Candidates are tested for collision in batches, best first.


class AntipodalGraspGenerator:
    """A `GraspGenerator` that prefers grasps from above, and tilts where that is better."""

    may_tilt = True

    def generate(self, request: GraspRequest) -> list[Grasp]:
        """Grasps that allow for neighbours being larger than measured, if there are any."""
        if not request.exhaustive and (cautious := _with_larger_neighbours(request)):
            with contextlib.suppress(EdgeVlaError):
                return self._generate(cautious)
        return self._generate(request)

    def _generate(self, request: GraspRequest) -> list[Grasp]:
        entity = request.entity
        bottom_z_m = max(entity.bottom_z_m, request.scene.surface_of(entity).z_m)
        if entity.is_flat or entity.top_z_m - _lowest_tip_z_m(request, bottom_z_m) < _MIN_BITE_M:
            raise not_graspable(f"The fingers cannot grip {request.name}: it is too flat.")
        floor_z_m, support = bottom_z_m, request.scene.find(entity.support_id)
        if support and support.is_hollow:
            floor_z_m = max(floor_z_m, shapes.floor_z_m(support, entity.outline.buffer(0.02)))
        grasps, lowest_z_m = [], _lowest_tip_z_m(request, floor_z_m)
        has_level_floor = floor_z_m - bottom_z_m < _UNEVEN_FLOOR_M
        if has_level_floor and entity.top_z_m - lowest_z_m >= _MIN_BITE_M and is_plain(entity):
            if not MIN_WIDTH_M <= bounding_sides_m(entity).min() <= _widest_m(request):
                raise _shape_error(request)
            grasps = plain_grasps(request, lowest_z_m, floor_z_m)
        if len(entity.points_m) >= _MIN_POINTS and (request.exhaustive or not grasps):
            search = _Search(request, floor_z_m if has_level_floor else bottom_z_m)
            grasps += search.grasps(may_tilt=self.may_tilt)
            if not grasps and search.has_found_faces:
                raise no_finger_room(request.name)
        if not grasps:
            raise _shape_error(request)
        return sorted(grasps, key=lambda grasp: -grasp.score)


class TopDownGraspGenerator(AntipodalGraspGenerator):
    """A `GraspGenerator` that approaches only from straight above."""

    may_tilt = False


def _with_larger_neighbours(request: GraspRequest) -> GraspRequest | None:
    """The request with each irregular, low or rounded neighbour raised, if there is one.

    Each also gets a copy further from the camera, which stands for its unseen back.
    """
    entity, entities = request.entity, request.scene.entities
    rise = make_transform(np.eye(3), (0, 0, _TOP_ERROR_M))
    away = make_transform(np.eye(3), _BACK_ERROR_M * _sight(request))
    raised = {
        each.id: each.moved(rise)
        for each in entities
        if each.is_solid
        and each.id not in (entity.id, entity.support_id)
        and each.outline.distance(entity.outline) < _FINGER_REACH_M
        and (each.collision_solids or each.height_m < _CUTLERY_HEIGHT_M or not has_flat_top(each))
    }
    backs = (each.moved(away) for each in entities if each.id in raised)
    scene = replace(request.scene, entities=(*(raised.get(e.id, e) for e in entities), *backs))
    return replace(request, scene=scene) if raised else None


def _sight(request: GraspRequest) -> FloatArray:
    """The level part of the unit ray to the entity, which is longer for a more oblique view."""
    entity = request.entity
    ray = entity.center_m - request.scene.view_of(entity).camera.optical_to_base[:3, 3]
    return np.asarray(ray * (1, 1, 0) / np.linalg.norm(ray))


def _lowest_tip_z_m(request: GraspRequest, floor_z_m: float) -> float:
    """The height that the fingertips stay above: lower for a part that is otherwise too thin."""
    clearance_m, height_m = request.fingertip_clearance_m, request.entity.top_z_m - floor_z_m
    if height_m < clearance_m + _THIN_PART_BITE_M / 2:
        least_m = request.thin_part_clearance_fraction * clearance_m
        clearance_m = max(least_m, height_m - _THIN_PART_BITE_M)
    return floor_z_m + clearance_m


def _widest_m(request: GraspRequest) -> float:
    return request.gripper.max_opening_m - 2 * MIN_GAP_M


def _shape_error(request: GraspRequest) -> EdgeVlaError:
    width_m, widest_m = bounding_sides_m(request.entity).min(), _widest_m(request)
    reason = "the camera shows no two opposite sides to hold it by"
    if width_m > widest_m:
        reason = (
            f"it is {width_m * 1000:.0f} mm wide, and they take at most {widest_m * 1000:.0f} mm"
        )
    elif width_m < MIN_WIDTH_M:
        reason = "it is too thin"
    return not_graspable(f"The fingers cannot grip {request.name}: {reason}.")


class _Candidates(NamedTuple):
    """Grasps in the base frame, as arrays with one row each."""

    rotations: FloatArray
    tips_m: FloatArray
    widths_m: FloatArray
    openings_m: FloatArray
    costs: FloatArray


_Approach = tuple[FloatArray, list[FloatArray]]
"""A direction of approach, and the closing directions to try with it."""


class _Search:
    """One search of an entity's completed shape."""

    def __init__(self, request: GraspRequest, floor_z_m: float) -> None:
        entity = request.entity
        camera_m = request.scene.view_of(entity).camera.optical_to_base[:3, 3]
        self.has_found_faces = False  # Whether any grasp would do, if nothing were in the way.
        self._request, self._floor_z_m = request, floor_z_m
        self._body: Body = complete(entity, camera_m)
        self._clearance = HandClearance(request)
        self._lowest_z_m = _lowest_tip_z_m(request, floor_z_m)
        if request.near_top and has_flat_top(entity):
            self._lowest_z_m = max(self._lowest_z_m, entity.top_z_m - SHALLOW_DEPTH_M)
        self._sight = _sight(request)

    def grasps(self, *, may_tilt: bool) -> list[Grasp]:
        if not len(self._body.points_m) or not self._body.volume_m3:
            return []
        headings = [_level(self._request.entity.yaw_rad + each) for each in _HEADINGS_RAD]
        grasps = self._best([(DOWN, headings), *(self._along_the_shape() if may_tilt else ())])
        request, is_good = self._request, any(grasp.score > -_GOOD_COST for grasp in grasps)
        if may_tilt and (request.exhaustive or not is_good):
            for tilt_rad in _TILTS_RAD:
                grasps += self._best(list(self._from_the_side(tilt_rad)))
        least_m = request.thin_part_clearance_fraction * request.fingertip_clearance_m
        is_low = request.entity.top_z_m - self._floor_z_m < _CUTLERY_HEIGHT_M
        if not is_good and is_low and self._floor_z_m + least_m < self._lowest_z_m:
            # The middle of a spoon may be too thin for the usual clearance.
            usual_z_m, self._lowest_z_m = self._lowest_z_m, self._floor_z_m + least_m
            grasps += [
                replace(each, score=each.score - _LOW_TIP_COST)
                for each in self._best([(DOWN, headings)])
                if each.tip_m[2] < usual_z_m
            ]
        return grasps

    def _along_the_shape(self) -> Iterator[_Approach]:
        """Approaches along a container's sloping wall, or along the axes of a leaning entity."""
        entity, tilt_rad = self._request.entity, min(self._body.wall_tilt_rad, _WALL_TILTS_RAD[1])
        if tilt_rad > _WALL_TILTS_RAD[0]:
            for turn in range(12):
                outward = _level(entity.yaw_rad + turn * np.pi / 6)
                approach = np.cos(tilt_rad) * DOWN - np.sin(tilt_rad) * outward
                yield approach, [np.cos(tilt_rad) * outward + np.sin(tilt_rad) * DOWN]
        if entity.rotation[2, 2] < 0.99:
            for index, axis in enumerate(entity.rotation.T):
                yield -np.copysign(1, axis[2]) * axis, list(np.delete(entity.rotation.T, index, 0))

    def _from_the_side(self, tilt_rad: float) -> Iterator[_Approach]:
        """Tilted approaches with level fingers, except those that point back at the robot."""
        entity = self._request.entity
        bearing_rad = np.arctan2(entity.center_m[1], entity.center_m[0])
        for yaw_rad in entity.yaw_rad + np.arange(8) * np.pi / 4:
            if np.cos(yaw_rad - bearing_rad) > -np.cos(tilt_rad) - 0.3:
                approach = np.cos(tilt_rad) * DOWN + np.sin(tilt_rad) * _level(yaw_rad)
                yield approach, [_level(yaw_rad + np.pi / 2)]

    def _best(self, approaches: list[_Approach]) -> list[Grasp]:
        """The cheapest free grasps that differ from each other, each also turned by 180 degrees."""
        parts = [each for approach in approaches for each in self._candidates(*approach)]
        rotations, tips_m, widths_m, openings_m, costs = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self.has_found_faces |= bool(len(costs))
        extra_cost = _MAX_EXTRA_COST * (1 + self._request.exhaustive)
        order = np.argsort(costs, kind="stable")
        grasps: list[Grasp] = []
        while len(order) and len(grasps) < 2 * _MAX_GRASPS:
            batch, order = order[:_BATCH], order[_BATCH:]
            columns = rotations[batch], tips_m[batch], widths_m[batch], openings_m[batch]
            batch = batch[self._clearance.are_free(*columns)]
            while len(batch) and len(grasps) < 2 * _MAX_GRASPS:
                best = batch[0]
                grasps += [
                    Grasp(
                        tool_to_base=make_transform(rotations[best] * flip, tips_m[best]),
                        approach=rotations[best, :, 2],
                        width_m=float(widths_m[best]),
                        opening_m=float(openings_m[best]),
                        score=-float(costs[best]),
                    )
                    for flip in ((1, 1, 1), (-1, -1, 1))
                ]
                cosines = np.abs(np.einsum("nij,ij->nj", rotations, rotations[best])).min(axis=1)
                is_wanted = (costs < extra_cost - grasps[0].score) & (
                    (cosines < _SAME_AXIS_COSINE)
                    | (np.linalg.norm(tips_m - tips_m[best], axis=1) > _SAME_TIP_M)
                )
                batch, order = batch[is_wanted[batch]], order[is_wanted[order]]
        return grasps

    def _candidates(
        self, approach: FloatArray, closings: list[FloatArray]
    ) -> Iterator[_Candidates]:
        """The antipodal grasps along one approach that stay above the floor."""
        gripper, center_m = self._request.gripper, self._body.center_of_mass_m
        finger, palm_m = gripper.finger, gripper.palm_size_m
        points_m = self._body.points_m - center_m
        points_m = points_m[np.argsort(-(points_m @ approach))]
        is_vertical = approach[2] < -0.9999
        deepest_m = center_m[2] - self._lowest_z_m if is_vertical else points_m[0] @ approach
        for closing in closings:
            rotation = np.column_stack([np.cross(closing, approach), closing, approach])
            pinches = find_pinches(points_m @ rotation, deepest_m, gripper)
            tips_m, rise = center_m + pinches.tip_m @ rotation.T, np.abs(rotation[2])
            span_m = pinches.opening_m / 2 + finger.thickness_m
            finger_z_m = tips_m[:, 2] - rise[0] * finger.width_m / 2 - rise[1] * span_m
            palm_z_m = tips_m[:, 2] + rise[2] * finger.length_m - rise[:2] @ palm_m[:2] / 2
            costs = self._costs(pinches, rotation)
            kept = (
                (finger_z_m > self._lowest_z_m - 1e-9)
                & (palm_z_m > self._floor_z_m + _WRIST_MARGIN_M * (1 - rise[2]))
                & ((pinches.bite_m >= _SURE_BITE_M) | (finger_z_m < self._lowest_z_m + 0.001))
                & (costs < _MAX_COST)
            )
            yield _Candidates(
                np.broadcast_to(rotation, (kept.sum(), 3, 3)),
                tips_m[kept],
                pinches.width_m[kept],
                pinches.opening_m[kept],
                costs[kept],
            )

    def _costs(self, pinches: Pinches, rotation: FloatArray) -> FloatArray:
        """The cost of each pinch, whose tip is given from the centre of mass. inf if it slips."""
        slope = np.hypot(pinches.slopes, pinches.flares).max(axis=1)
        skew = np.abs(pinches.slopes @ (0.5, -0.5))
        holds = (slope < _FRICTION) & (skew < _MAX_SKEW) & (pinches.recess_m < _MAX_RECESS_M)
        holds &= (pinches.bite_m >= _MIN_BITE_M) & (pinches.coverage > 0.3)
        contact = 3 * slope**2 + 2 * skew + 150 * pinches.recess_m + 2 * (1 - pinches.coverage)

        # Only friction resists a torque about the closing axis. The pads resist the others.
        lever_m = np.cross(pinches.tip_m, -rotation[2])
        holds &= np.abs(lever_m[:, 1]) < _MAX_LEVER_M
        weight = 1 + 4 * _DENSITY_KG_M3 * self._body.volume_m3
        torque = weight * (45 * np.abs(lever_m[:, 1]) + 8 * np.hypot(*lever_m[:, ::2].T))
        # An entity that is held below its centre of mass may topple in the fingers.
        torque += 10 * np.maximum(-pinches.tip_m @ rotation[2] - pinches.bite_m, 0)

        # The margins for an error in depth: along the approach, and between the open fingers.
        short_m = PAST_THE_MIDDLE_M - pinches.tip_m[:, 2]
        if self._request.entity.is_hollow:
            short_m = _RIM_BITE_M - pinches.bite_m
            # A wall seems thicker where the pads are not parallel to it, or meet a handle.
            contact += np.where(pinches.width_m < _MAX_WALL_M, 60 * pinches.width_m, 0.3)
        depth = 25 * np.clip(short_m, 0, 0.025) + 5 * np.abs(short_m)
        # A heavy entity needs the fingers' whole length, and slips if held by a cap or a shoulder.
        is_long = self._request.entity.size_m[:2].max() > _LONG_M
        unused_m = self._request.gripper.finger.length_m - pinches.bite_m
        unused_m -= _SWING_ROOM_M if is_long else PALM_MARGIN_M
        depth -= 100 * is_long * unused_m.clip(max=0)
        depth += 20 * min(weight - 1, 1.5) * np.minimum(short_m, unused_m).clip(0)
        if object_below(self._request.entity, self._request.scene):
            # In a pile the space under a narrow part is not its own, and may hide other things.
            depth += 100 * (pinches.bite_m - pinches.width_m.clip(SHALLOW_DEPTH_M)).clip(0)
        depth += 1.5 * np.exp(-pinches.bite_m / 0.008)
        tightness = 1 - (pinches.opening_m - pinches.width_m) / 2 / GAPS_M[0]
        unseen = abs(self._sight @ rotation[:, 1])  # One finger goes behind the entity.
        clearance = (0.5 * tightness + 1.8 * tightness**4) * (1 + unseen) + 0.5 * unseen

        tilt = np.arccos(np.clip(-rotation[2, 2], -1, 1)) ** 2 / 2
        # A flat tool's wide part is its head. The pads meet only corners there, so it would swing.
        is_low = self._request.entity.height_m < _CUTLERY_HEIGHT_M
        width = (20 if is_low else 2) * pinches.width_m
        total = contact + torque + depth + clearance + tilt + width
        return np.where(holds, total, np.inf)


def _level(yaw_rad: float) -> FloatArray:
    return np.append(shapes.heading(yaw_rad), 0.0)
