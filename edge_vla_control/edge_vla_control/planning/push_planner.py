"""Plans a push: the way down behind a thing, one slow stroke, and the way up again.

A route may have two legs. Both are planned, but only the first is returned: a pushed thing drifts,
so the caller looks again and asks for the next push.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product

import numpy as np
from scipy.interpolate import interp1d

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform, invert, transform_from_rpy
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.shapes import bounding_sides_m
from edge_vla_common.scene_analysis.sliding import why_not_a_slide
from edge_vla_common.types.grasp import GripperGeometry
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.grasping.destination import destination_of
from edge_vla_control.grasping.spots import SpotSearch
from edge_vla_control.model.trajectory import join
from edge_vla_control.parameters import PlanningParameters
from edge_vla_control.planning.escape import escape
from edge_vla_control.planning.planner import CollisionWorld
from edge_vla_control.planning.planning_scene import PlanningScene
from edge_vla_control.planning.plans import MovePlan, StartState, no_path, out_of_reach
from edge_vla_control.planning.push_plan import PushPlan, slid
from edge_vla_control.planning.timing import Curve
from edge_vla_control.planning.transit_planner import LINE_STEP_M, TransitPlanner
from edge_vla_control.pushing.contacts import not_pushable, would_roll
from edge_vla_control.pushing.routes import RUN_UPS_M, Leg, RouteFinder

SPEED_M_S = 0.06
"""The tool's top speed in a stroke. At this speed a thing stops within a millimetre."""

_RAMP_S = 0.3  # The time to reach that speed.
_LEANS_RAD = np.radians([0.0, 25.0, 45.0])  # The palm leans back to clear a tall thing.
_MIN_CONTACT_M = 0.0013  # How far below a thing's top the fingertips must reach.
_MAX_GOALS, _MAX_DETOUR_GOALS = 48, 4
_MAX_ROUTES = 12  # Routes for which the arm's motion is planned, before giving up.
_CLEARING_M = np.arange(0.02, 0.125, 0.02)  # The lengths of a push that makes room for a grasp.
_FINGER_ROOM_M = 0.025  # The gap around a thing at which the fingers surely fit.
_MAX_GRASP_CHECKS = 6
_NO_OBSTACLES = CollisionWorld(obstacles=(), opening_m=0.0)


@dataclass(eq=False)
class PushPlanner:
    """Plans the next push of one entity. Each method raises the error that says why it cannot."""

    transit: TransitPlanner
    settings: PlanningParameters
    gripper: GripperGeometry
    obstacles: PlanningScene
    scene: Scene
    entity: Entity
    name: str
    step: Step

    def to_place(self, start: StartState) -> PushPlan:
        """Push the thing towards the place of its step."""
        if obstacle := why_not_a_slide(self.step, self.scene):
            raise EdgeVlaError(ErrorCode.UNSUPPORTED, obstacle)
        self._require_pushable()
        scene, entity, finder = self.scene, self.entity, self._finder
        destination = replace(destination_of(scene, self.step), turn_rad=0.0)
        spots = SpotSearch(scene, entity, destination, scene.surface_of(entity)).candidates()
        level = (
            spot.center_m
            for spot in sorted(spots, key=lambda each: each.cost)
            if self._container is (None if spot.support and spot.support.is_flat else spot.support)
        )
        goals_m = list(islice(filter(self._has_room_at, level), _MAX_GOALS))
        if not goals_m:
            error = destination.no_room(self.name)
            raise EdgeVlaError(
                error.code, error.message.replace("is no room for", "is no room to push")
            )
        # Spots that are much worse than the best are no substitute for a detour to it.
        is_open = not destination.is_exact and self.step.relation is not Relation.AT_PLACE_OF
        straight = (r for each in goals_m[: None if is_open else 1] for r in finder.straight(each))
        detours = (r for each in goals_m[:_MAX_DETOUR_GOALS] for r in finder.detours(each))
        routes = (r for each in (straight, detours) for r in islice(each, _MAX_ROUTES))
        way = goals_m[0] - entity.center_m[:2]
        if finder.contacts.would_topple(way / max(float(np.linalg.norm(way)), 1e-9)):
            return self._first_feasible(start, routes, not_pushable(self.name, "it would topple"))
        return self._first_feasible(start, routes, self._no_corridor())

    def to_free_space(self, start: StartState, can_pick: Callable[[Scene, Step], bool]) -> PushPlan:
        """Push the thing a short way, to where it can be grasped and its step finished."""
        self._require_pushable()
        step = self.step
        has_place = step.relation and (not step.has_target or self.scene.find(step.target_id))
        whole_step = replace(step, task=Task.PLACE, push=False) if has_place else step
        finder, origin_m = self._finder, self.entity.center_m[:2]
        alone = tuple(e for e in self.scene.entities if e is self.entity or e is self._support)
        if finder.raised.distance(self.entity.outline) > _FINGER_ROOM_M or not (
            finder.raised
            and (self._container or can_pick(replace(self.scene, entities=alone), step))
        ):
            raise not_pushable(self.name, "it could not be gripped anywhere else either")

        def cost_m(goal_m: FloatArray) -> float:
            room_m = min(finder.raised.distance(finder.outline_at(goal_m)), _FINGER_ROOM_M)
            return float(np.linalg.norm(goal_m - origin_m) - 5 * room_m)

        goals_m = [origin_m + m * way for way in finder.contacts.directions() for m in _CLEARING_M]
        goals_m = sorted(filter(self._has_room_at, goals_m), key=cost_m)
        routes = (route for each in goals_m for route in islice(finder.straight(each), 1))
        useful = (
            route
            for route in islice(routes, _MAX_GRASP_CHECKS)
            if can_pick(self._scene_with(route[0].end_m), whole_step)
        )
        return self._first_feasible(start, useful, self._no_corridor())

    @cached_property
    def _support(self) -> Entity | None:
        return self.scene.find(self.entity.support_id)

    @cached_property
    def _container(self) -> Entity | None:
        return self._support if self._support and self._support.is_hollow else None

    @cached_property
    def _moving(self) -> list[Entity]:
        """The thing, and what it carries."""
        return [e for e in self.scene.entities if self.entity.id in (e.id, e.support_id)]

    @cached_property
    def _finder(self) -> RouteFinder:
        fixed, avoided = self.obstacles.fixed(0.0), areas.avoided_by(self.step)
        return RouteFinder(self.scene, self.entity, self.gripper, fixed, avoided, self._onto_id)

    @property
    def _onto_id(self) -> int:
        """The target that the thing is to slide onto, if any."""
        step = self.step
        is_onto = step.task is Task.PLACE and step.relation in (Relation.ON, Relation.IN)
        return step.target_id if is_onto else NO_ENTITY

    @property
    def _clearance_m(self) -> float:
        """The fingertips' height above the support: at a thin thing's middle, if they may be."""
        usual_m = self.settings.fingertip_clearance_m
        least_m = self.settings.thin_part_clearance_fraction * usual_m
        return float(np.clip(self.entity.height_m / 2, least_m, usual_m))

    def _require_pushable(self) -> None:
        if self.entity.is_flat or self.entity.height_m - self._clearance_m < _MIN_CONTACT_M:
            raise not_pushable(self.name, "it is too flat")
        if self._support and self._support.is_solid:
            raise not_pushable(self.name, "it stands on another thing")
        if self._moving[1:] and not self.entity.is_hollow:
            raise not_pushable(self.name, "something rests on it")
        if would_roll(self.entity):
            raise not_pushable(self.name, "it would roll away")
        self._require_nothing_protected_moves()

    def _require_nothing_protected_moves(self) -> None:
        """A thing takes its contents along, and may drag a card that it slides on."""
        entity, rules = self.entity, self.obstacles.rules
        protections = rules.protections(self.scene)
        for other in self.scene.entities:
            is_on_the_way = other.id == self._onto_id or other.outline.intersects(entity.outline)
            is_dragged = other.is_flat and other.surface == entity.surface and is_on_the_way
            if is_dragged or other.support_id == entity.id:
                x, y, _ = other.center_m
                reason = (
                    f"Pushing {self.name} could drag the thing at ({x:.2f}, {y:.2f}) m along, "
                    "which is not to be moved"
                )
                if protection := protections.get(other.id):
                    raise rules.violation(protection.rule, reason + protection.remark)
                if other.id in self.step.protected_ids:
                    raise EdgeVlaError(ErrorCode.PROHIBITED, f"{reason}.")

    def _has_room_at(self, center_m: FloatArray) -> bool:
        return self._finder.is_free(center_m, center_m)

    def _no_corridor(self) -> EdgeVlaError:
        return EdgeVlaError(
            ErrorCode.NO_ROOM,
            f"There is no free way to push {self.name}, with room for the fingers behind it. "
            "Move what is in the way.",
        )

    def _first_feasible(
        self, start: StartState, routes: Iterable[list[Leg]], failure: EdgeVlaError
    ) -> PushPlan:
        open_hand = self.obstacles.world(self.settings.clearance_m, self.gripper.max_opening_m)
        escape_move = escape(self.transit, start, self.obstacles, open_hand)
        start_rad = escape_move.end_rad if escape_move else start.joints_rad
        for first, *later in routes:
            try:
                plan = self._plan_leg(start_rad, first)
                for leg in later:
                    self._plan_leg(self.transit.home_rad, leg)
            except EdgeVlaError as error:
                if error.code is ErrorCode.NO_PATH:
                    raise
                failure = error
            else:
                return replace(plan, escape=escape_move)
        raise failure

    def _scene_with(self, center_m: FloatArray) -> Scene:
        """The scene with the thing and its contents slid to a position."""
        return slid(self.scene, [e.id for e in self._moving], center_m - self.entity.center_m[:2])

    def _plan_leg(self, start_rad: FloatArray, leg: Leg) -> PushPlan:
        transit, settings, opening_m = self.transit, self.settings, leg.contact.opening_m
        before, after = (
            replace(self.obstacles, scene=self._scene_with(each))
            for each in (leg.start_m, leg.end_m)
        )
        moving_ids = [each.id for each in self._moving]
        # Only the fingers can meet a low thing, and they were fitted to its own outline.
        height_m = max(each.top_z_m for each in self._moving) - self.entity.bottom_z_m
        ignored_ids = moving_ids if height_m < self.gripper.finger.length_m / 2 else []
        (unpadded, padded), (unpadded_after, padded_after) = (
            (
                each.world(0.0, opening_m, without=ignored_ids),
                each.world(settings.clearance_m, opening_m),
            )
            for each in (before, after)
        )
        failure = out_of_reach(self.name, np.array([*leg.start_m, self.entity.bottom_z_m]))
        for touch, run_up_m, joints_rad in self._postures(start_rad, leg):
            path_rad = self._line(joints_rad, leg.contact.direction, run_up_m + leg.length_m)
            if path_rad is None:
                continue
            failure, pushed = self._no_corridor(), (self._solid(touch, leg, height_m),)
            travel_m = np.linspace(0.0, run_up_m + leg.length_m, len(path_rad))
            at = interp1d(travel_m, path_rad, axis=0)
            # Only the fingertips may touch, so the whole arm must be free just short of contact.
            if not transit.is_free(at(run_up_m - 0.8 * RUN_UPS_M[-1]), unpadded):
                continue
            sliding = replace(
                before.world(0.0, opening_m, without=moving_ids),
                keep_out=before.keep_out(0.0, opening_m, pushed, moving_ids),
            )
            if not transit.is_free(path_rad, sliding):
                continue
            back_rad = at(travel_m[-1] - np.linspace(0.0, run_up_m, 4))
            down = transit.linear_path(joints_rad, unpadded, padded, settings.approach_m)
            up = down and transit.linear_path(
                back_rad[-1], unpadded_after, padded_after, settings.approach_m
            )
            if not down or not up:
                continue
            if (approach := transit.approach_along(start_rad, down, padded)) is None:
                raise no_path(f"to {self.name}")
            assert after.scene is not None
            return PushPlan(
                opening_m=opening_m,
                approach=approach,
                stroke=MovePlan(self._slowly(path_rad), transit.kinematics.tool_pose(path_rad[-1])),
                retreat=join([self._slowly(back_rad), transit.retreat_along(up)]),
                pushed=pushed,
                scene=after.scene,
                moving_ids=moving_ids,
                shift_m=leg.end_m - leg.start_m,
            )
        raise failure

    def _postures(
        self, start_rad: FloatArray, leg: Leg
    ) -> Iterator[tuple[Transform, float, FloatArray]]:
        """Yield the tool's pose at contact, a run-up, and the joints at the run-up's start."""
        contact, half_width_m = leg.contact, self.gripper.finger.width_m / 2
        for run_up_m, lean_rad in product(RUN_UPS_M, _LEANS_RAD):
            # Leaning lowers a fingertip's rear edge, and raises and draws back its front edge.
            rise_m = half_width_m * np.sin(lean_rad)
            if lean_rad and self._clearance_m + 2 * rise_m > self.entity.height_m / 2:
                continue
            tip_m = leg.start_m + contact.tip_m
            tip_m += half_width_m * (1 - np.cos(lean_rad)) * contact.facing
            tip_m = np.array([*tip_m, self.entity.bottom_z_m + self._clearance_m + rise_m])
            options = []
            for is_flipped in (False, True):
                touch = contact.tool_pose(tip_m, lean_rad, is_flipped)
                behind = touch.copy()
                behind[:2, 3] -= run_up_m * contact.direction
                options += [(touch, each) for each in self.transit.reach(behind, start_rad)[:2]]
            options.sort(key=lambda each: self.transit.limits.travel_time_s(start_rad, each[1]))
            yield from ((touch, run_up_m, joints_rad) for touch, joints_rad in options)

    def _line(self, start_rad: FloatArray, way: FloatArray, length_m: float) -> FloatArray | None:
        """Evenly spaced joints along a level line of an exact length, whatever is in its way."""
        steps = int(np.ceil(length_m / LINE_STEP_M)) + 1
        line = self.transit.linear_path(
            start_rad, _NO_OBSTACLES, _NO_OBSTACLES, 0.0, np.array([*way, 0.0]), steps * LINE_STEP_M
        )
        if line is None or len(line.joints_rad) < steps:
            return None
        at = interp1d(np.arange(len(line.joints_rad)) * LINE_STEP_M, line.joints_rad, axis=0)
        return np.asarray(at(np.linspace(0.0, length_m, steps + 1)))

    def _slowly(self, path_rad: FloatArray) -> Trajectory:
        """Time a line at no more than `SPEED_M_S`, and within every other limit."""
        limits = self.transit.limits
        tips_m = self.transit.kinematics.tool_pose(path_rad)[:, :3, 3]
        steps_m = np.linalg.norm(np.diff(tips_m, axis=0), axis=1)
        rate_rad_s = SPEED_M_S * (np.abs(np.diff(path_rad, axis=0)).max(axis=1) / steps_m).min()
        slow = replace(
            limits,
            velocity_rad_s=np.minimum(limits.velocity_rad_s, rate_rad_s),
            acceleration_rad_s2=np.minimum(limits.acceleration_rad_s2, rate_rad_s / _RAMP_S),
        )
        return Curve(path_rad).timed(slow)

    def _solid(self, touch: Transform, leg: Leg, height_m: float) -> Solid:
        """The box around the thing and its contents, in the frame of the tool that touches it."""
        entity = self.entity
        center_m = (*leg.start_m, entity.bottom_z_m + height_m / 2)
        pose = transform_from_rpy(center_m, (0.0, 0.0, entity.yaw_rad))
        size_m = np.array([*bounding_sides_m(entity), height_m])
        return Solid(Shape.BOX, size_m, invert(touch) @ pose)
