"""Plans each skill as a whole, before anything moves."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.stacking import is_lifted_with_care, without_what_it_hid
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.solid import Solid
from edge_vla_control.grasping.placements import Destination, Placement, PlacementFinder
from edge_vla_control.grasping.top_down import Grasp, find_grasps, no_finger_room, pointing_down
from edge_vla_control.model.robot_boxes import RobotBoxes
from edge_vla_control.model.trajectory import Trajectory, join
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.escape import escape
from edge_vla_control.planning.failures import Failures, no_path, out_of_reach
from edge_vla_control.planning.keep_out_planner import KeepOutPlanner
from edge_vla_control.planning.lines import LINE_STEP_M
from edge_vla_control.planning.planner import Planner, World
from edge_vla_control.planning.planning_scene import PlanningScene, padded
from edge_vla_control.planning.plans import Held, MovePlan, PickPlan, PlacePlan, Situation
from edge_vla_control.planning.transit_planner import Column, TransitPlanner
from edge_vla_description.profile import RobotProfile

PlanT = TypeVar("PlanT")
Arguments = ParamSpec("Arguments")

_MAX_GRASPS = 16
_MAX_PLACEMENTS = 40
_MAX_UNREACHABLE = 8
_ABOVE_THE_TOP_M = 0.005
_TOUCHDOWN_M = 0.002
_HOVER_HEIGHTS_M = (0.03, 0.06, 0.1)


@dataclass(frozen=True, eq=False)
class _Carry:
    """What every try at setting an object down shares. It starts in the clear, or with a lift."""

    start: FloatArray | Column
    scene: Scene
    around: PlanningScene
    held: Held
    destination: Destination
    blends_into_home: bool

    @property
    def start_rad(self) -> FloatArray:
        return self.start.above(0) if isinstance(self.start, Column) else self.start


def _citing_rules(
    method: Callable[Concatenate["PrimitivePlanner", Arguments], PlanT],
) -> Callable[Concatenate["PrimitivePlanner", Arguments], PlanT]:
    """Blames a rule for the lack of a plan only if there would be one without the rules."""

    @functools.wraps(method)
    def plan(
        self: "PrimitivePlanner", /, *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> PlanT:
        hindrances, rules = self._planner.hindrances, self._rules
        hindrances.clear()
        try:
            return method(self, *arguments, **keywords)
        except EdgeVlaError:
            if not hindrances:
                raise
        try:
            self._rules = NO_RULES
            method(self, *arguments, **keywords)
        finally:
            self._rules = rules
        rule, trespass = hindrances.most_common(1)[0][0]
        raise rules.violation(rule, f"To do that, the arm would {trespass}")

    return plan


class PrimitivePlanner:
    """Each method returns a plan, or raises the error that says why there is none."""

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ControlParameters,
        cell: tuple[Solid, ...],
        planner: Planner,
        rules: SiteRules = NO_RULES,
    ) -> None:
        self._gripper = profile.gripper
        self._settings = parameters.planning
        self._table_z_m = parameters.table_z_m
        self._cell = cell
        self._rules = rules
        self._planner = KeepOutPlanner(planner, RobotBoxes(profile))
        self._router = TransitPlanner(profile, parameters, self._planner, rules)

    @_citing_rules
    def pick(self, situation: Situation, step: Step, *, blended: bool = False) -> PickPlan:
        """The grasp with the least travel from which the rest of the step is possible too."""
        scene, name = _scene_of(situation), _called(step.object_name, "the object")
        entity = _measured(scene, step.object_id, name)
        clearance_m = self._settings.fingertip_clearance_m
        near_top = is_lifted_with_care(step, scene)
        grasps = find_grasps(scene, entity, name, self._gripper, clearance_m, near_top=near_top)
        destination = _destination(scene, step) if step.task is Task.PLACE else None
        finder = destination and PlacementFinder(scene, entity, destination, self._gripper)
        around = self._surroundings(scene)
        wide = self._clear_world(around, self._gripper.max_opening_m)
        way_out = escape(self._router, situation, around, wide)
        start_rad = way_out.end_rad if way_out else situation.joints_rad

        failures = Failures(out_of_reach(name, entity.center_m))
        allowed = (
            (grasp, joints_rad)
            for grasp, joints_rad in self._by_travel(grasps, start_rad)
            if self._planner.allows(joints_rad[None], around.fence(0.0, grasp.opening_m, None, ()))
        )
        for grasp, joints_rad in itertools.islice(allowed, _MAX_GRASPS):
            held = Held(entity, name, grasp)
            least_m = max(self._settings.approach_m, grasp.depth_m + _ABOVE_THE_TOP_M)
            lift_m = self._settings.approach_m if destination else self._settings.lift_m
            tight = around.world(0.0, grasp.opening_m, without=[entity.id])
            clear = self._clear_world(around, grasp.opening_m)
            descent = self._router.column(joints_rad, tight, clear, least_m)
            laden = self._clear_world(around, grasp.width_m, held.solid, held)
            lifting = replace(tight, fence=around.fence(0.0, grasp.opening_m, held.solid, ()))
            ascent = descent and self._router.column(joints_rad, lifting, laden, lift_m)
            if not descent or not ascent:
                failures.note(no_finger_room(name))
                continue
            lift, place = self._router.leave(ascent), None
            if destination and finder:
                carry = _Carry(
                    ascent if blended else lift.end_rad, scene, around, held, destination, blended
                )
                try:
                    place = self._place(carry, finder)
                except EdgeVlaError as error:
                    failures.note(error)
                    continue
            approach = self._router.enter(start_rad, descent, clear)
            if approach is None:
                failures.note(no_path(f"to {name}"))
                continue
            return PickPlan(
                escape=way_out,
                approach=MovePlan(approach, pointing_down(grasp.tip_m, grasp.yaw_rad)),
                descent_s=self._time_within(approach, descent.clear * LINE_STEP_M),
                held=held,
                lift=lift,
                place=place,
            )
        raise failures.worst

    @_citing_rules
    def place(self, situation: Situation, step: Step | None, *, blended: bool = False) -> PlacePlan:
        """Set down what is held: as a step asks, or with none, where it came from."""
        scene, held = _scene_of(situation), situation.held
        assert held is not None
        held = replace(held, entity=without_what_it_hid(held.entity, scene.entities))
        destination = _destination(scene, step) if step else Destination()
        finder = PlacementFinder(scene, held.entity, destination, self._gripper)
        around = self._surroundings(scene)
        laden = self._clear_world(around, held.grasp.width_m, held.solid, held)
        way_out = escape(self._router, situation, around, laden)
        start_rad = way_out.end_rad if way_out else situation.joints_rad
        plan = self._place(_Carry(start_rad, scene, around, held, destination, blended), finder)
        return replace(plan, escape=way_out)

    @_citing_rules
    def point(self, situation: Situation, step: Step) -> MovePlan:
        """Hover over the object, with the fingertips or with what they hold."""
        name = _called(step.object_name, "the object")
        entity = _measured(_scene_of(situation), step.object_id, name)
        hang_m = 0.0
        if load := situation.load:
            hang_m = max(float(load.solid_to_parent[2, 3] + load.size_m[2] / 2), 0.0)
        tips_m = [
            np.array([*entity.center_m[:2], entity.top_z_m + hang_m + height_m])
            for height_m in np.maximum(_HOVER_HEIGHTS_M, 2 * self._settings.clearance_m)
        ]
        choices = [[pointing_down(tip, turn * np.pi / 4) for turn in range(8)] for tip in tips_m]
        return self._move_to_any(situation, choices, name)

    @_citing_rules
    def move_to_pose(self, situation: Situation, tool_to_base: Transform) -> MovePlan:
        return self._move_to_any(situation, [[tool_to_base]], "the pose")

    @_citing_rules
    def home(self, situation: Situation) -> MovePlan:
        start_rad, clear, way_out = self._get_clear(situation)
        trajectory = self._router.travel(start_rad, self._router.home_rad, clear)
        return _after(way_out, self._as_home_plan(trajectory))

    def is_free(self, path_rad: FloatArray, world: World) -> bool:
        """For a path that was planned elsewhere."""
        return self._router.is_free(path_rad, world)

    def surroundings(self, scene: Scene) -> PlanningScene:
        return self._surroundings(scene)

    def _as_home_plan(self, trajectory: Trajectory | None) -> MovePlan:
        if trajectory is None:
            raise no_path("home")
        return MovePlan(trajectory, self._router.kinematics.tool_pose(self._router.home_rad))

    def _place(self, carry: _Carry, finder: PlacementFinder) -> PlacePlan:
        held, destination = carry.held, carry.destination
        no_room = destination.no_room(held.name)
        failures = Failures(no_room)
        unreachable: list[FloatArray] = []
        tried = forbidden = 0
        load = held.solid
        for placement in finder.placements(held.grasp):
            pose = placement.tool_to_base.copy()
            pose[2, 3] += self._settings.release_gap_m
            if any(np.linalg.norm(pose[:3, 3] - other) < 0.015 for other in unreachable):
                continue
            # These are no tries, or a zone over the best spots would hide all the others.
            fence = carry.around.fence(0.0, placement.opening_m, load, [held.entity.id])
            if not self._planner.allows_release(pose, fence):
                forbidden += 1
                continue
            ways = self._router.reach(pose, carry.start_rad)
            if not ways:
                unreachable.append(pose[:3, 3])
            for joints_rad in ways:
                tried += 1
                try:
                    return self._set_down(carry, placement, joints_rad)
                except EdgeVlaError as error:
                    failures.note(error)
            if tried >= _MAX_PLACEMENTS or len(unreachable) >= _MAX_UNREACHABLE:
                break
        if unreachable and not tried:
            raise out_of_reach(destination.name, unreachable[0])
        if forbidden and not tried:  # Every turn of the hand was tried, so no other grasp will do.
            raise EdgeVlaError(
                ErrorCode.RULE_VIOLATED, f"No spot at {destination.name} is allowed."
            )
        raise failures.worst

    def _set_down(self, carry: _Carry, placement: Placement, joints_rad: FloatArray) -> PlacePlan:
        around, held, destination = carry.around, carry.held, carry.destination
        router, grasp, gone = self._router, held.grasp, [held.entity.id]
        # The load is about to touch its support, which is no collision.
        tight = around.world(0.0, placement.opening_m, held.solid, gone)
        tight = replace(tight, load=padded(held.solid, -_TOUCHDOWN_M))
        laden = self._clear_world(around, grasp.width_m, held.solid, held)
        descent = router.column(joints_rad, tight, laden, self._settings.approach_m)
        if descent is None:
            raise destination.no_room(held.name)
        after = _with_entity(carry.scene, placement.entity)
        unladen = self._clear_world(self._surroundings(after), placement.opening_m)
        ascent = router.column(
            joints_rad,
            around.world(0.0, placement.opening_m, None, gone),
            unladen,
            max(self._settings.approach_m, grasp.depth_m + self._settings.clearance_m),
        )
        if ascent is None:
            raise destination.no_room(held.name)
        if isinstance(carry.start, Column):
            way_there = router.leave_and_enter(carry.start, descent, laden)
        else:
            way_there = router.enter(carry.start, descent, laden)
        if way_there is None:
            raise no_path(f"that carries {held.name} to {destination.name}")
        if carry.blends_into_home:
            way_home = router.leave_and_travel(ascent, router.home_rad, unladen)
        else:
            way_home = router.travel(ascent.above(0), router.home_rad, unladen)
        return PlacePlan(
            carry=MovePlan(way_there, router.kinematics.tool_pose(joints_rad)),
            opening_m=placement.opening_m,
            retreat=router.leave(ascent),
            scene=after,
            home=self._as_home_plan(way_home),
        )

    def _move_to_any(
        self, situation: Situation, choices: list[list[Transform]], name: str
    ) -> MovePlan:
        """To the nearest free pose of the first group of choices that has one."""
        start_rad, clear, way_out = self._get_clear(situation)
        failure = out_of_reach(name, choices[0][0][:3, 3])
        for poses in choices:
            ways = [(pose, way) for pose in poses for way in self._router.reach(pose, start_rad)]
            ways.sort(key=lambda each: self._router.limits.travel_time_s(start_rad, each[1]))
            for pose, joints_rad in ways:
                failure = no_path(f"to {name}")
                if self._router.is_free(joints_rad, clear):
                    trajectory = self._router.travel(start_rad, joints_rad, clear)
                    if trajectory is None:
                        raise failure
                    return _after(way_out, MovePlan(trajectory, pose))
        raise failure

    def _get_clear(self, situation: Situation) -> tuple[FloatArray, World, Trajectory | None]:
        around = self._surroundings(situation.scene)
        clear = self._clear_world(around, situation.opening_m, situation.load, situation.held)
        way_out = escape(self._router, situation, around, clear)
        return way_out.end_rad if way_out else situation.joints_rad, clear, way_out

    def _by_travel(
        self, grasps: list[Grasp], start_rad: FloatArray
    ) -> list[tuple[Grasp, FloatArray]]:
        """Each grasp either way round and with each posture that reaches it, quickest first."""
        turned = [replace(g, yaw_rad=g.yaw_rad + turn) for g in grasps for turn in (0.0, np.pi)]
        ways = [
            (grasp, joints_rad)
            for grasp in turned
            for joints_rad in self._router.reach(
                pointing_down(grasp.tip_m, grasp.yaw_rad), start_rad
            )
        ]

        def cost_s(way: tuple[Grasp, FloatArray]) -> float:
            # The wrist's turn is paid again on the way home, and breaks ties.
            wrist_rad = abs(float(way[1][-1] - start_rad[-1]))
            travel_s = self._router.limits.travel_time_s(start_rad, way[1])
            return 2 * travel_s + 0.01 * wrist_rad + way[0].penalty_s

        return sorted(ways, key=cost_s)

    def _time_within(self, trajectory: Trajectory, distance_m: float) -> float:
        """When the tool comes within a distance of its goal for good."""
        points_m = self._router.kinematics.tool_pose(trajectory.positions_rad)[:, :3, 3]
        outside = np.linalg.norm(points_m - points_m[-1], axis=1) > distance_m
        return float(trajectory.times_s[outside].max(initial=0.0))

    def _surroundings(self, scene: Scene | None) -> PlanningScene:
        return PlanningScene(self._cell, scene, self._table_z_m, self._rules)

    def _clear_world(
        self,
        around: PlanningScene,
        opening_m: float,
        load: Solid | None = None,
        held: Held | None = None,
    ) -> World:
        gone = [held.entity.id] if held else []
        return around.world(self._settings.clearance_m, opening_m, load, gone)


def _scene_of(situation: Situation) -> Scene:
    if situation.scene is None:
        raise InputError("This skill needs a scene. Send the one that 'observe' returns.")
    return situation.scene


def _measured(scene: Scene, entity_id: int, name: str) -> Entity:
    entity = scene.entity(entity_id)
    if not entity.is_flat and not len(entity.points_m):
        raise EdgeVlaError(
            ErrorCode.NO_DEPTH,
            f"The camera gives no depth on {name}, so its height is unknown. "
            "Clear, shiny and black things do that.",
        )
    return entity


def _destination(scene: Scene, step: Step) -> Destination:
    if step.spot_m is not None and not np.isfinite(step.spot_m).all():
        raise InputError("The step's spot is not a place. Give x and y in metres.")
    if step.relation is Relation.ASIDE:
        return Destination(step.relation, name="the table", spot_m=step.spot_m)
    if step.relation is Relation.AT_PLACE_OF:
        if step.spot_m is None:
            raise InputError("The relation 'at_place_of' needs a spot.")
        name = f"the place of {_called(step.target_name, 'the target')}"
        return Destination(step.relation, name=name, spot_m=step.spot_m)
    if step.relation is None or step.target_id == step.object_id:
        raise InputError("To place an object, the step needs a relation and another entity.")
    name = _called(step.target_name, "the target")
    target = _measured(scene, step.target_id, name)
    return Destination(step.relation, target, name, is_one_of_many=step.batch > 0)


def _called(name: str, otherwise: str) -> str:
    return f"'{name}'" if name else otherwise


def _with_entity(scene: Scene, entity: Entity) -> Scene:
    others = (each for each in scene.entities if each.id != entity.id)
    return replace(scene, entities=(*others, entity))


def _after(way_out: Trajectory | None, plan: MovePlan) -> MovePlan:
    return replace(plan, trajectory=join([way_out, plan.trajectory])) if way_out else plan
