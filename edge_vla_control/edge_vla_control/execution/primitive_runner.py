"""Runs motion primitives such as pick and place: plans them, moves the arm, and grips."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.transforms import Transform
from edge_vla_common.scene_analysis.stacking import needs_end_grasp
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest, MotionResult, MotionStage
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import Scene
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.execution.executor import ProgressCallback
from edge_vla_control.execution.gripper import finger_tracking_error
from edge_vla_control.execution.joint_feed import JointSample
from edge_vla_control.execution.manipulator import Manipulator, MotionObserver
from edge_vla_control.execution.missed_grasps import has_landed_on, may_be_shifted, narrowest_grip_m
from edge_vla_control.execution.path_monitor import PathBlockedError
from edge_vla_control.grasping.stability import may_swing
from edge_vla_control.planning.plans import HeldObject, MovePlan, PickPlan, PlacePlan, StartState
from edge_vla_control.planning.primitive_planner import Arguments, PlanT, PrimitivePlanner
from edge_vla_control.planning.process import PlanningProcess

_SAME_START_RAD = 0.005  # A cached plan may be reused if the arm is this close to its start.
_FAILURE_MEMORY_S = 120.0  # How long a failed grasp is avoided, on the robot's clock.
_RELEASE_M = 0.005  # The fingers open at least this much to let go.
_FINGER_LEAD_S = 0.2  # The fingers must be open this long before the final approach begins.


@dataclass
class _Job:
    """The state of one running primitive."""

    request: MotionRequest
    cancel: CancelToken
    observer: MotionObserver
    scene: Scene | None
    planning_s: float = 0.0
    has_moved: bool = False
    planned_pose: Transform | None = None
    reached_pose: Transform | None = None

    @property
    def step(self) -> Step:
        if self.request.step is None:
            raise InputError(f"The skill '{self.request.primitive.value}' needs a step.")
        return self.request.step

    def may_move(self, *trajectories: Trajectory | None) -> bool:
        """Show the motion to the observer, and return whether to run it. A dry run never does."""
        if not self.request.dry_run:
            self.observer.preview([each for each in trajectories if each])
        self.cancel.raise_if_cancelled()
        return not self.request.dry_run


class PrimitiveRunner:
    """Runs one primitive at a time.

    A pick also plans the place and the way home. Those plans are cached, and reused if the next
    goals bring the same scene.
    """

    def __init__(self, arm: Manipulator, planning: PlanningProcess) -> None:
        self._arm = arm
        self._hand = arm.hand
        self._planning = planning
        self._widest_m = arm.profile.gripper.max_opening_m
        # The tool's planned and reached pose in the last primitive, even if it failed.
        self.last_poses: tuple[Transform | None, Transform | None] = (None, None)
        self._next_place: tuple[Scene | None, Step, PlacePlan] | None = None
        self._next_home: tuple[Scene, MovePlan] | None = None
        self._last_grasp: HeldObject | None = None  # The grasp being made or held.
        self._failed_grasps: list[tuple[float, HeldObject]] = []  # Each with its time of failure.

    def run(
        self, request: MotionRequest, cancel: CancelToken, observer: MotionObserver
    ) -> MotionResult:
        """Run a primitive. Whether it returns or raises, the arm is at a standstill."""
        held_id = self._arm.flags(self._arm.feed.fresh()).held_id
        if request.scene and not request.dry_run:
            is_first = request.primitive in (MotionPrimitive.PICK, MotionPrimitive.PUSH)
            self._arm.memory.update(request.scene, force=is_first)
        dry_run_scene = request.scene if request.dry_run else None
        scene = self._arm.memory.checked(dry_run_scene) if dry_run_scene else self._arm.memory.scene
        withdrawing = request.primitive in (MotionPrimitive.HOME, MotionPrimitive.OPEN)
        self._arm.rule_checker.set_scene(scene, held_id, withdrawing=withdrawing)
        job = _Job(request, cancel, observer, scene)
        handlers = {
            MotionPrimitive.PICK: self._pick,
            MotionPrimitive.PLACE: self._place,
            MotionPrimitive.PUT_BACK: self._place,
            MotionPrimitive.PUSH: self._push,
            MotionPrimitive.POINT: self._point,
            MotionPrimitive.HOME: self._home,
            MotionPrimitive.OPEN: self._open,
            MotionPrimitive.CLOSE: self._close,
            MotionPrimitive.MOVE_TO_POSE: self._move_to_pose,
        }
        try:
            handlers[request.primitive](job)
        except EdgeVlaError as error:
            if self._last_grasp and error.code in (ErrorCode.EMPTY_GRASP, ErrorCode.OBJECT_DROPPED):
                self._failed_grasps.append((self._arm.feed.clock_s(), self._last_grasp))
            # RULE_VIOLATED means that nothing has moved, so use another code after a motion.
            if error.code is ErrorCode.RULE_VIOLATED and job.has_moved:
                raise EdgeVlaError(ErrorCode.GUARD_REJECTED, error.message) from error
            raise
        finally:
            self._arm.is_commanded, self.last_poses = False, (job.planned_pose, job.reached_pose)
        return MotionResult(
            arm=self._arm.state(self._arm.feed.fresh()),
            planned_tool_to_base=job.planned_pose,
            reached_tool_to_base=job.reached_pose,
            planning_s=job.planning_s,
        )

    def _pick(self, job: _Job) -> None:
        step = job.step
        self._require_movable(job)
        self._require_empty_hand(job)
        # If the object may be a row of touching cubes, only its end cube is lifted. The lift must
        # then finish before the hand moves sideways, to clear the cubes that stay.
        is_row = job.scene is not None and needs_end_grasp(step, job.scene)
        blended = job.request.continues and step.task is Task.PLACE and not is_row
        now_s = self._arm.feed.clock_s()
        self._failed_grasps = [
            each for each in self._failed_grasps if abs(now_s - each[0]) < _FAILURE_MEMORY_S
        ]
        failed = [held for _, held in self._failed_grasps]
        plan = self._plan(job, PrimitivePlanner.pick, step, blended=blended, failed=failed)
        job.planned_pose = plan.approach.tool_to_base
        if not job.may_move(plan.escape, plan.approach.trajectory, None if blended else plan.lift):
            return
        self._arm.held = self._next_place = self._next_home = None
        self._last_grasp = plan.held
        self._approach(job, plan)
        self._arm.begin(MotionStage.GRIPPING, job.cancel, job.observer)
        self._arm.held, grasp = plan.held, plan.held.grasp
        width_m = self._hand.grip(is_unbalanced=may_swing(plan.held.entity))
        blocked_m = grasp.opening_m - 0.001  # Fingers that stall this wide have not closed at all.
        if not max(self._hand.empty_below_m, narrowest_grip_m(plan.held)) < width_m < blocked_m:
            self._arm.held = None
            job.cancel.raise_if_cancelled()
            self._hand.open_to(grasp.opening_m, job.cancel)
            self._move(job, plan.retreat)
            raise EdgeVlaError(
                ErrorCode.EMPTY_GRASP,
                f"The hand missed {plan.held.name}: the fingers stopped {width_m * 1000:.0f} mm "
                f"apart instead of {grasp.width_m * 1000:.0f} mm. It may have moved.",
            )
        job.cancel.raise_if_cancelled()
        if not blended:
            self._move(job, plan.lift)
        if plan.place:
            self._next_place = (job.scene, step, plan.place)

    def _approach(self, job: _Job, plan: PickPlan) -> None:
        """Move to the grasp. The fingers open on the way if there is time, and otherwise first."""
        self._move(job, plan.escape)
        opening_m = plan.held.grasp.opening_m
        needed_s = self._hand.travel_time_s(self._arm.opening_m, opening_m)
        # With keep-out zones, move the fingers first: the guard assumes their widest opening.
        is_too_slow = needed_s + _FINGER_LEAD_S > plan.fingers_ready_s
        if is_too_slow or self._arm.rule_checker.has_keep_out_zones:
            self._arm.begin(MotionStage.GRIPPING, job.cancel, job.observer)
            self._hand.open_to(opening_m, job.cancel)
        else:
            self._hand.start_towards(opening_m)

        fingers_were_open = fingers_were_pushed = False

        def check_fingers(progress_s: float, sample: JointSample) -> None:
            nonlocal fingers_were_open, fingers_were_pushed
            if progress_s >= plan.fingers_ready_s:
                if sample.opening_m < opening_m and not self._hand.is_at_command(sample.opening_m):
                    # Fingers that were open and have closed again were pushed by a contact.
                    fingers_were_pushed = fingers_were_open
                    raise finger_tracking_error(sample.opening_m, opening_m)
                fingers_were_open = True

        try:
            self._move_to_goal(job, plan.approach, check_fingers)
        except PathBlockedError as error:
            if not may_be_shifted(plan.held.entity, error.points_m):
                raise
            job.cancel.raise_if_cancelled()
            raise EdgeVlaError(
                ErrorCode.EMPTY_GRASP,
                f"A finger would have come down on {plan.held.name}. It may have moved.",
            ) from error
        except EdgeVlaError as error:
            made_contact = fingers_were_pushed or error.code is ErrorCode.TRACKING_ERROR
            if not (made_contact and has_landed_on(plan.held, self._arm.tool_to_base[:3, 3])):
                raise
            job.cancel.raise_if_cancelled()
            raise EdgeVlaError(
                ErrorCode.EMPTY_GRASP, f"A finger came down on {plan.held.name}. It may have moved."
            ) from error

    def _place(self, job: _Job) -> None:
        step = job.step if job.request.primitive is MotionPrimitive.PLACE else None
        if step:
            self._require_movable(job)
        if not self._is_holding(job):
            if job.request.dry_run and step:
                self._pick(job)
                return
            self._arm.raise_if_dropped(self._arm.feed.fresh())
            raise EdgeVlaError(
                ErrorCode.HAND_EMPTY, "The hand holds nothing. Pick something first."
            )
        if self._arm.held is None or (step and step.object_id != self._arm.held.entity.id):
            held_name = self._arm.held.name if self._arm.held else "something that was not picked"
            raise EdgeVlaError(
                ErrorCode.HAND_FULL, f"The hand holds {held_name}. Put that back, or open the hand."
            )
        scene, planned_step, plan = self._next_place or (None, None, None)
        if not (plan and planned_step == step and self._is_still_valid(job, scene, plan.carry)):
            plan = self._plan(job, PrimitivePlanner.place, step, blended=job.request.continues)
        retreat = None if job.request.continues else plan.retreat
        job.planned_pose = plan.carry.tool_to_base
        if job.may_move(plan.escape, plan.carry.trajectory, retreat):
            self._move(job, plan.escape)
            self._move_to_goal(job, plan.carry)
            self._arm.begin(MotionStage.GRIPPING, job.cancel, job.observer)
            # The object may be wider than the camera showed, and must be let go all the same.
            opening_m = max(plan.opening_m, self._arm.opening_m + _RELEASE_M)
            opening_m = min(opening_m, self._widest_m)
            self._arm.check_opening(opening_m)
            self._arm.memory.scene, self._next_home = plan.scene, (plan.scene, plan.home)
            self._release(job, opening_m)
            self._failed_grasps.clear()
            self._move(job, retreat)

    def _push(self, job: _Job) -> None:
        self._require_movable(job)
        if not job.request.dry_run:  # The caller puts a held object down before the real push.
            self._require_empty_hand(job)
        plan = self._plan(job, PrimitivePlanner.push, job.step)
        job.planned_pose = plan.stroke.tool_to_base
        if not job.may_move(plan.escape, plan.approach, plan.stroke.trajectory, plan.retreat):
            return
        self._arm.held = self._next_place = self._next_home = None
        self._move(job, plan.escape)
        self._arm.begin(MotionStage.GRIPPING, job.cancel, job.observer)
        self._hand.open_to(plan.opening_m, job.cancel)
        self._move(job, plan.approach)
        try:
            self._arm.pushed = (job.step.object_id, plan.pushed)
            self._move_to_goal(job, plan.stroke)
        finally:
            # A stroke that is cut short leaves the thing at the fingertips, in the next move's way.
            if sample := self._arm.feed.last:
                tool_m = self._arm.kinematics.tool_pose(sample.joints_rad)[:3, 3]
                self._arm.memory.scene = plan.scene_at(tool_m)
            self._arm.pushed = None
        self._move(job, plan.retreat)

    def _home(self, job: _Job) -> None:
        offsets_rad = self._arm.executor.resting_joints(job.cancel) - self._arm.home_rad
        if np.abs(offsets_rad).max() <= _SAME_START_RAD:
            return
        scene, plan = self._next_home or (None, None)
        if not (plan and self._is_still_valid(job, scene, plan)):
            plan = self._plan(job, PrimitivePlanner.home)
        self._run_plan(job, plan)
        if self._arm.held and not job.request.dry_run:
            self._arm.loaded_home = (self._arm.held, plan.trajectory.end_rad)
        # Open an empty gripper fully, so that a restarted node can tell that it is empty.
        may_open = self._hand.has_driver and not job.request.dry_run
        if may_open and not self._is_holding(job) and not self._hand.squeezing:
            self._hand.start_towards(self._widest_m)

    def _point(self, job: _Job) -> None:
        self._run_plan(job, self._plan(job, PrimitivePlanner.point, job.step))

    def _move_to_pose(self, job: _Job) -> None:
        if job.request.tool_to_base is None:
            raise InputError("The skill 'move_to_pose' needs a tool pose.")
        plan = self._plan(job, PrimitivePlanner.move_to_pose, job.request.tool_to_base)
        self._run_plan(job, plan)

    def _open(self, job: _Job) -> None:
        self._arm.check_opening(self._widest_m)
        if job.may_move():
            self._arm.begin(MotionStage.GRIPPING, job.cancel, job.observer)
            self._next_home = None
            self._release(job, self._widest_m)

    def _release(self, job: _Job, opening_m: float) -> None:
        """Open the fingers, then forget the load, since the rules check where the load may fall."""
        try:
            self._hand.open_to(opening_m, job.cancel)
        finally:
            self._arm.held = self._next_place = self._last_grasp = None

    def _close(self, job: _Job) -> None:
        self._arm.check_opening(0.0)
        if job.may_move():
            self._arm.begin(MotionStage.GRIPPING, job.cancel, job.observer)
            self._arm.forget_lost_object()
            self._next_home = None
            self._hand.grip()

    def _is_holding(self, job: _Job) -> bool:
        """Whether the hand holds something. If that is unknown, the fingers close to find out."""
        if self._hand.is_grip_unknown(self._arm.opening_m):
            if not job.may_move():
                return False
            self._arm.begin(MotionStage.GRIPPING, job.cancel, job.observer)
            self._hand.grip()
        return self._arm.is_holding

    def _require_empty_hand(self, job: _Job) -> None:
        if self._is_holding(job):
            held_name = self._arm.held.name if self._arm.held else "something"
            raise EdgeVlaError(
                ErrorCode.HAND_FULL, f"The hand already holds {held_name}. Set that down first."
            )

    def _require_movable(self, job: _Job) -> None:
        if job.scene:
            self._arm.rule_checker.rules.require_allowed(job.step, job.scene)

    def _plan(
        self,
        job: _Job,
        method: Callable[Concatenate[PrimitivePlanner, StartState, Arguments], PlanT],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> PlanT:
        job.observer.enter(MotionStage.PLANNING)
        if not job.request.dry_run:  # Request a cloud now, so that it arrives during planning.
            self._arm.executor.path_monitor.request()
        joints_rad = self._arm.executor.resting_joints(job.cancel)
        opening_m = self._arm.opening_m
        load = self._arm.load(opening_m)
        held = self._arm.held if load else None
        start = StartState(
            joints_rad=joints_rad, opening_m=opening_m, scene=job.scene, load=load, held=held
        )
        started = time.monotonic()
        plan = self._planning.call(job.cancel, method, start, *arguments, **keywords)
        job.planning_s += time.monotonic() - started
        return plan

    def _is_still_valid(self, job: _Job, scene: Scene | None, plan: MovePlan) -> bool:
        """Whether a cached plan was made for the present scene, and starts where the arm is."""
        offsets_rad = self._arm.executor.resting_joints(job.cancel) - plan.trajectory.start_rad
        return scene is job.scene and bool(np.abs(offsets_rad).max() < _SAME_START_RAD)

    def _run_plan(self, job: _Job, plan: MovePlan) -> None:
        job.planned_pose = plan.tool_to_base
        if job.may_move(plan.trajectory):
            self._arm.forget_lost_object()
            self._move_to_goal(job, plan)

    def _move_to_goal(
        self, job: _Job, plan: MovePlan, on_progress: ProgressCallback | None = None
    ) -> None:
        self._move(job, plan.trajectory, on_progress)
        job.reached_pose = self._arm.tool_to_base

    def _move(
        self, job: _Job, trajectory: Trajectory | None, on_progress: ProgressCallback | None = None
    ) -> None:
        if trajectory is None:
            return
        self._arm.begin(MotionStage.MOVING, job.cancel, job.observer)
        self._arm.executor.run(
            trajectory,
            job.cancel,
            on_progress or (lambda _, sample: self._arm.raise_if_dropped(sample)),
        )
        job.has_moved = True
