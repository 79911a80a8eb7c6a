"""Plans each motion primitive completely, before anything moves."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from edge_vla_common.config.plugins import load_plugin
from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.config.surfaces import load_surfaces
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.protocols import grasp_generator
from edge_vla_common.scene_analysis.stacking import (
    corrected_after_lift,
    needs_end_grasp,
    needs_shallow_grasp,
)
from edge_vla_common.types.grasp import GraspRequest
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.solid import Solid
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.grasping.destination import Destination, destination_of, entity_with_depth
from edge_vla_control.grasping.placements import PlacementFinder
from edge_vla_control.grasping.proposals import propose_end_grasps, propose_grasps
from edge_vla_control.grasping.retries import avoiding
from edge_vla_control.grasping.stability import is_long, may_swing
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.model.height_fields import tops_z_m
from edge_vla_control.model.trajectory import join
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.escape import escape
from edge_vla_control.planning.pick_planner import PickPlanner
from edge_vla_control.planning.place_planner import PlacePlanner
from edge_vla_control.planning.planner import CollisionWorld, load_planner
from edge_vla_control.planning.planning_scene import PlanningScene
from edge_vla_control.planning.plans import (
    HeldObject,
    MovePlan,
    PickPlan,
    PlacePlan,
    StartState,
    no_path,
    out_of_reach,
)
from edge_vla_control.planning.push_plan import PushPlan
from edge_vla_control.planning.push_planner import PushPlanner
from edge_vla_control.planning.transit_planner import UP, TransitPlanner
from edge_vla_description.profile import RobotProfile

PlanT = TypeVar("PlanT")
Arguments = ParamSpec("Arguments")

_MENDED_BY_ANOTHER_GRASP = (ErrorCode.NOT_GRASPABLE, ErrorCode.OUT_OF_REACH, ErrorCode.NO_ROOM)
_HOVER_HEIGHTS_M = (0.03, 0.06, 0.1)  # Heights above an entity when pointing at it, best first.
_MAX_TIPPING_RAD = np.radians(10)  # How far `home` and `point` may tip a held object.
_MAX_HANGING_LIFT_M = 0.2  # A tool may swing down, so it is lifted by its length, up to this.
_MAX_LEVEL_TRIES = 4  # Paths to plan before giving up on one that keeps the object level.
_HOME_RISES_M = (0.0, 0.1, 0.2)  # Heights above home's tool point to try, for a long, level load.


def _citing_rules(
    method: Callable[Concatenate["PrimitivePlanner", Arguments], PlanT],
) -> Callable[Concatenate["PrimitivePlanner", Arguments], PlanT]:
    """Decorate a method to report failure as a rule violation, if it succeeds without the rules."""

    @functools.wraps(method)
    def plan(
        self: "PrimitivePlanner", /, *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> PlanT:
        violations, rules = self._transit.planner.violations, self._rules
        violations.clear()
        try:
            return method(self, *arguments, **keywords)
        except EdgeVlaError:
            if not violations:
                raise
        try:
            self._rules = NO_RULES  # If planning fails without rules, report that error.
            method(self, *arguments, **keywords)
        finally:
            self._rules = rules
        rule, violation = violations.most_common(1)[0][0]
        raise rules.violation(rule, f"To do that, the arm would {violation}")

    return plan


class PrimitivePlanner:
    """Each method returns a plan, or raises the error that explains why there is none.

    A ``blended`` plan does not stop after the lift or the retreat, but curves on to the next goal.
    """

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ControlParameters,
        cell: tuple[Solid, ...],
        rules: SiteRules = NO_RULES,
    ) -> None:
        """Load the motion planner and the grasp generator that the parameters name."""
        self._gripper = profile.gripper
        self._settings = parameters.planning
        self._table_z_m = parameters.table_z_m
        self._cell = cell
        self._declared = tuple(each.surface for each in load_surfaces(parameters.surfaces))
        self._rules = rules
        self._grasp_generator: grasp_generator.GraspGenerator = load_plugin(
            grasp_generator.ENTRY_POINT_GROUP, parameters.grasp_generator
        )()
        planner = load_planner(parameters.planner, profile)
        self._transit = TransitPlanner(profile, parameters, planner, rules)

    @_citing_rules
    def pick(
        self,
        start: StartState,
        step: Step,
        *,
        blended: bool = False,
        failed: Sequence[HeldObject] = (),
    ) -> PickPlan:
        """Plan a pick that lets the step be finished, with a grasp unlike the ``failed`` ones."""
        scene, entity, name = _object_of(start, step)
        transit, settings, obstacles = self._transit, self._settings, self.planning_scene(scene)
        request = GraspRequest(
            scene=scene,
            entity=entity,
            name=name,
            gripper=self._gripper,
            fingertip_clearance_m=settings.fingertip_clearance_m,
            near_top=needs_shallow_grasp(step, scene),
            thin_part_clearance_fraction=settings.thin_part_clearance_fraction,
            obstacles=obstacles.fixed(0.0),
        )
        lift_m = settings.approach_m if step.task is Task.PLACE else settings.lift_m
        if step.task is Task.PICK and is_long(entity) and may_swing(entity):
            lift_m = max(lift_m, min(entity.size_m.max(), _MAX_HANGING_LIFT_M))
        propose = propose_grasps
        if needs_end_grasp(step, scene):
            propose = propose_end_grasps
            lift_m = max(lift_m, entity.height_m + 2 * settings.clearance_m)  # Above the row.
        grasps = propose(self._grasp_generator, request)
        finder = None
        if step.task is Task.PLACE:
            finder = PlacementFinder(scene, entity, destination_of(scene, step), self._gripper)
        open_hand_world = obstacles.world(settings.clearance_m, self._gripper.max_opening_m)
        escape_move = escape(transit, start, obstacles, open_hand_world)
        picker = PickPlanner(
            transit=transit,
            settings=settings,
            obstacles=obstacles,
            entity=entity,
            name=name,
            start_rad=escape_move.end_rad if escape_move else start.joints_rad,
            lift_m=lift_m,
            finder=finder,
            blended=blended,
        )
        failures = [(each.entity, each.grasp) for each in failed]
        try:
            plan = picker.plan(avoiding(grasps, entity, failures))
        except EdgeVlaError as error:
            if error.code not in _MENDED_BY_ANOTHER_GRASP:
                raise
            tried = {each.tool_to_base.tobytes() for each in grasps}
            grasps = propose(self._grasp_generator, replace(request, exhaustive=True))
            grasps = [each for each in grasps if each.tool_to_base.tobytes() not in tried]
            try:
                plan = picker.plan(avoiding(grasps, entity, failures))
            except EdgeVlaError as later_error:
                # Report the later error only if the new grasps got past the object.
                is_further = later_error.code is ErrorCode.NO_ROOM
                raise later_error if is_further else error from None
        return replace(plan, escape=escape_move)

    @_citing_rules
    def place(self, start: StartState, step: Step | None, *, blended: bool = False) -> PlacePlan:
        """Set the held object down as a step asks, or with no step, where it was picked."""
        scene, held = _scene_of(start), start.held
        assert held is not None
        others = list(scene.entities)
        if held.entity.collision_solids:  # An object in a banana's bend was not under it.
            others = [
                e
                for e in others
                if e.id == held.entity.support_id
                or (
                    e.outline.contains(held.entity.outline.centroid)
                    and e.outline.area > held.entity.outline.area
                )
                or np.isfinite(tops_z_m(held.entity, e.center_m[None, :2]))
            ]
        lifted = corrected_after_lift(held.entity, others)
        lowest_z_m = float(held.grasp.tip_m[2]) - self._settings.fingertip_clearance_m
        if held.entity.bottom_z_m < lifted.bottom_z_m > lowest_z_m:
            # If the fingertips reach below a thin lid, extend it down so that they stay clear.
            lifted = lifted.spanning(lowest_z_m, lifted.top_z_m)
        held = replace(held, entity=lifted)
        destination = destination_of(scene, step) if step else Destination()
        finder = PlacementFinder(scene, held.entity, destination, self._gripper)
        obstacles, settings = self.planning_scene(scene), self._settings
        width_m = held.grasp.width_m
        load = held.sagged_solids
        padded_world = obstacles.world(settings.clearance_m, width_m, load, start.held_ids)
        escape_move = escape(self._transit, start, obstacles, padded_world)
        start_rad = escape_move.end_rad if escape_move else start.joints_rad
        placer = PlacePlanner(self._transit, settings, obstacles, finder, held, blended)
        return replace(placer.plan(start_rad), escape=escape_move)

    @_citing_rules
    def push(self, start: StartState, step: Step) -> PushPlan:
        """Push the object towards its step's place or, for a pick, to where it can be grasped."""
        scene, entity, name = _object_of(start, step)
        obstacles = self.planning_scene(scene)
        planner = PushPlanner(
            self._transit, self._settings, self._gripper, obstacles, scene, entity, name, step
        )

        def can_pick(there: Scene, asked: Step) -> bool:
            try:
                self.pick(replace(start, scene=there), asked)
            except EdgeVlaError:
                return False
            return True

        is_place = step.task is Task.PLACE
        return planner.to_place(start) if is_place else planner.to_free_space(start, can_pick)

    @_citing_rules
    def point(self, start: StartState, step: Step) -> MovePlan:
        """Hover over the object and point down at it, with the fingertips or with the load.

        If pointing down would tip the load, the gripper keeps its present tilt instead.
        """
        _, entity, name = _object_of(start, step)
        level_load = _load_tipped_by(start.held, pointing_down(entity.center_m, 0.0))
        load_reach_m = 0.0
        down_in_tool = -level_load.grasp.tool_to_base[2, :3] if level_load else np.array([0, 0, 1])
        for solid in start.load:
            down = down_in_tool @ solid.solid_to_parent[:3]
            load_reach_m = max(float(down[3] + np.abs(down[:3]) @ solid.size_m / 2), load_reach_m)
        tips_m = [
            np.array([*entity.center_m[:2], entity.top_z_m + load_reach_m + height_m])
            for height_m in np.maximum(_HOVER_HEIGHTS_M, 2 * self._settings.clearance_m)
        ]
        if level_load:
            return self._carry_level(start, level_load, tips_m, name)
        choices = [[pointing_down(tip, turn * np.pi / 4) for turn in range(8)] for tip in tips_m]
        return self._move_to_any(start, choices, name)

    @_citing_rules
    def move_to_pose(self, start: StartState, tool_to_base: Transform) -> MovePlan:
        return self._move_to_any(start, [[tool_to_base]], "the pose")

    @_citing_rules
    def home(self, start: StartState) -> MovePlan:
        """Go to the home joints. If that would tip the load, go only to home's tool position."""
        home_pose = self._transit.kinematics.tool_pose(self._transit.home_rad)
        if level_load := _load_tipped_by(start.held, home_pose):
            tips_m = [home_pose[:3, 3] + rise_m * UP for rise_m in _HOME_RISES_M]
            return self._carry_level(start, level_load, tips_m, "home")
        start_rad, padded_world, escape_move = self._escape_if_needed(start)
        trajectory = self._transit.travel(start_rad, self._transit.home_rad, padded_world)
        if trajectory is None:
            raise no_path("home")
        return MovePlan(join([escape_move, trajectory]) if escape_move else trajectory, home_pose)

    def is_free(self, path_rad: FloatArray, world: CollisionWorld) -> bool:
        """Check a path that was made elsewhere, such as a policy's, for collisions."""
        return self._transit.is_free(path_rad, world)

    def planning_scene(self, scene: Scene | None) -> PlanningScene:
        return PlanningScene(self._cell, scene, self._table_z_m, self._rules, self._declared)

    def _carry_level(
        self, start: StartState, held: HeldObject, tips_m: list[FloatArray], name: str
    ) -> MovePlan:
        """Move the tool point to one of several positions, without tipping the held object."""
        choices = []
        for tip_m in tips_m:
            # First try turning the hand as far as the base turns, so that the wrist hardly moves.
            turn_rad = np.angle(complex(*tip_m[:2]) * complex(*held.grasp.tip_m[:2]).conjugate())
            poses = [held.level_pose(tip_m, float(turn_rad) + i * np.pi / 4) for i in range(8)]
            choices += [poses[:1], poses[1:]]
        return self._move_to_any(start, choices, name, level_load=held)

    def _move_to_any(
        self,
        start: StartState,
        choices: list[list[Transform]],
        name: str,
        level_load: HeldObject | None = None,
    ) -> MovePlan:
        """Move to the nearest free pose in the first group of choices that has one.

        The tilt of ``level_load`` may grow by at most `_MAX_TIPPING_RAD` on the way.
        """
        start_rad, padded_world, escape_move = self._escape_if_needed(start)
        transit, failure = self._transit, out_of_reach(name, choices[0][0][:3, 3])
        description, tries = (
            f"to {name} that keeps {level_load.name} level" if level_load else f"to {name}",
            0,
        )
        for poses in choices:
            goals = [(pose, joints) for pose in poses for joints in transit.reach(pose, start_rad)]
            goals.sort(key=lambda goal: transit.limits.travel_time_s(start_rad, goal[1]))
            for pose, joints_rad in goals:
                failure = no_path(description)
                # A change of posture on the way, such as a wrist flip, would tip the load.
                if self._path_tips_load(level_load, np.linspace(start_rad, joints_rad)):
                    continue
                if transit.is_free(joints_rad, padded_world):
                    trajectory = transit.travel(start_rad, joints_rad, padded_world)
                    if trajectory and not self._path_tips_load(
                        level_load, trajectory.positions_rad
                    ):
                        full_trajectory = (
                            join([escape_move, trajectory]) if escape_move else trajectory
                        )
                        return MovePlan(full_trajectory, pose)
                    if trajectory is None or (tries := tries + 1) == _MAX_LEVEL_TRIES:
                        raise failure
        raise failure

    def _path_tips_load(self, held: HeldObject | None, path_rad: FloatArray) -> bool:
        if held is None:
            return False
        tipping_rad = held.tipping_rad(self._transit.kinematics.tool_pose(path_rad))
        return bool(tipping_rad.max() > tipping_rad[0] + _MAX_TIPPING_RAD)

    def _escape_if_needed(
        self, start: StartState
    ) -> tuple[FloatArray, CollisionWorld, Trajectory | None]:
        """The start of free motion, the padded world, and the escape move to that start, if any."""
        obstacles, clearance_m = self.planning_scene(start.scene), self._settings.clearance_m
        padded_world = obstacles.world(clearance_m, start.opening_m, start.load, start.held_ids)
        escape_move = escape(self._transit, start, obstacles, padded_world)
        return escape_move.end_rad if escape_move else start.joints_rad, padded_world, escape_move


def _load_tipped_by(held: HeldObject | None, tool_to_base: Transform) -> HeldObject | None:
    """The held object, if there is one and a tool pose would tip it."""
    return held if held and held.tipping_rad(tool_to_base) > _MAX_TIPPING_RAD else None


def _scene_of(start: StartState) -> Scene:
    if start.scene is None:
        raise InputError("This skill needs a scene. Send the one that 'observe' returns.")
    return start.scene


def _object_of(start: StartState, step: Step) -> tuple[Scene, Entity, str]:
    """The scene, the step's object in it, and that object's name for messages."""
    scene, name = _scene_of(start), f"'{step.object_name}'" if step.object_name else "the object"
    return scene, entity_with_depth(scene, step.object_id, name), name
