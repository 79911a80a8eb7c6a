"""Carries out skills: plans, moves, grips, and keeps track of what the hand holds."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Concatenate, Protocol

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.motion import (
    ArmState,
    MotionPrimitive,
    MotionRequest,
    MotionResult,
    MotionStage,
)
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_common.types.solid import Solid
from edge_vla_control.execution.executor import Executor, Watcher
from edge_vla_control.execution.gripper import EMPTY_BELOW_M, Hand, not_following
from edge_vla_control.execution.joint_feed import JointFeed, JointSample
from edge_vla_control.model.body import Body
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.scene_memory import SceneMemory
from edge_vla_control.model.trajectory import Trajectory
from edge_vla_control.planning.plans import (
    UNKNOWN_LOAD,
    Held,
    MovePlan,
    PickPlan,
    PlacePlan,
    Situation,
)
from edge_vla_control.planning.primitive_planner import PrimitivePlanner
from edge_vla_control.planning.process import Arguments, Planning, PlanT
from edge_vla_description.profile import RobotProfile

_AT_HOME_RAD = 0.02
_SAME_START_RAD = 0.005
_WIDTH_TOLERANCE_M = 0.012
_WIDTH_TOLERANCE_SHARE = 0.35
_FINGER_LEAD_S = 0.2
_ON_TOP_M = 0.012


class Onlooker(Protocol):
    """Whoever follows a skill's course."""

    def enter(self, stage: MotionStage) -> None:
        """Hear of each stage as it begins."""

    def preview(self, trajectories: Sequence[Trajectory]) -> None:
        """See a skill's motion before it starts. It may wait, and may raise to forbid it."""


@dataclass
class _Job:
    """One running skill."""

    request: MotionRequest
    cancel: CancelToken
    onlooker: Onlooker
    scene: Scene | None
    planning_s: float = 0.0
    has_moved: bool = False
    planned: Transform | None = None
    reached: Transform | None = None

    @property
    def step(self) -> Step:
        if self.request.step is None:
            raise InputError(f"The skill '{self.request.primitive.value}' needs a step.")
        return self.request.step

    def go_ahead(self, *trajectories: Trajectory | None) -> bool:
        """Whether to move, which a dry run never does."""
        if not self.request.dry_run:
            self.onlooker.preview([each for each in trajectories if each])
        self.cancel.raise_if_cancelled()
        return not self.request.dry_run


class PrimitiveRunner:
    """Runs one skill at a time. `state` may be read from any thread."""

    def __init__(
        self,
        profile: RobotProfile,
        planning: Planning,
        executor: Executor,
        hand: Hand,
        feed: JointFeed,
    ) -> None:
        self.kinematics = Kinematics(profile)
        self._body = Body(profile, self.kinematics)
        self._home_rad = np.array(profile.home_rad)
        self._widest_m = profile.gripper.max_opening_m
        self._planning = planning
        self._executor = executor
        self._hand = hand
        self._feed = feed
        self._warden = executor.warden
        self._warden.hand, hand.permit = self._hand_for_rules, self._permit_fingers
        self._memory = SceneMemory(profile.base_frame)
        self._held: Held | None = None
        self._moving = False
        self.last_poses: tuple[Transform | None, Transform | None] = (None, None)
        """The tool's planned and reached pose in the last skill, even if that failed."""
        self._next_place: tuple[Scene | None, Step, PlacePlan] | None = None
        self._next_home: tuple[Scene, MovePlan] | None = None

    def run(self, request: MotionRequest, cancel: CancelToken, onlooker: Onlooker) -> MotionResult:
        """Return or raise with the arm standing."""
        self.last_poses = (None, None)
        self._feed.fresh()
        if request.scene and not request.dry_run:
            self._memory.hear(request.scene, afresh=request.primitive is MotionPrimitive.PICK)
        imagined = request.scene if request.dry_run else None
        scene = self._memory.checked(imagined) if imagined else self._memory.scene
        withdrawing = request.primitive in (MotionPrimitive.HOME, MotionPrimitive.OPEN)
        self._warden.hear(scene, self.summary(self._feed.fresh())[3], withdrawing=withdrawing)
        job = _Job(request, cancel, onlooker, scene)
        skills = {
            MotionPrimitive.PICK: self._pick,
            MotionPrimitive.PLACE: self._place,
            MotionPrimitive.PUT_BACK: self._place,
            MotionPrimitive.POINT: self._point,
            MotionPrimitive.HOME: self._home,
            MotionPrimitive.OPEN: self._open,
            MotionPrimitive.CLOSE: self._close,
            MotionPrimitive.MOVE_TO_POSE: self._move_to_pose,
        }
        try:
            skills[request.primitive](job)
        except EdgeVlaError as error:
            if error.code is ErrorCode.RULE_VIOLATED and job.has_moved:  # No longer a refusal.
                raise EdgeVlaError(ErrorCode.GUARD_REJECTED, error.message) from error
            raise
        finally:
            self._moving, self.last_poses = False, (job.planned, job.reached)
        return MotionResult(
            arm=self.state(self._feed.fresh()),
            planned_tool_to_base=job.planned,
            reached_tool_to_base=job.reached,
            planning_s=job.planning_s,
        )

    def summary(self, sample: JointSample) -> tuple[bool, bool, bool, int]:
        """Moving, at home, holding and the held id: the part of `state` that is cheap."""
        holding, held = self._hand.is_holding(sample.opening_m), self._held
        # An arm that has just arrived still shows the speed of its last few milliseconds.
        moving = self._moving or not (sample.standing or self._executor.is_at_setpoint(sample))
        at_home = bool(np.abs(sample.joints_rad - self._home_rad).max() < _AT_HOME_RAD)
        return moving, at_home, holding, held.entity.id if holding and held else NO_ENTITY

    def state(self, sample: JointSample) -> ArmState:
        moving, at_home, holding, held_id = self.summary(sample)
        joints_rad, opening_m = sample.joints_rad, sample.opening_m
        return ArmState(
            moving=moving,
            at_home=at_home,
            holding=holding,
            held_id=held_id,
            gripper_width_m=opening_m,
            tool_to_base=self.kinematics.tool_pose(joints_rad),
            body_spheres_m=self._body.spheres(joints_rad, opening_m, self._load(opening_m)),
        )

    def _pick(self, job: _Job) -> None:
        step = job.step
        self._require_movable(job)
        if self._is_holding(job):
            what = self._held.name if self._held else "something"
            raise EdgeVlaError(
                ErrorCode.HAND_FULL, f"The hand already holds {what}. Set that down first."
            )
        blended = job.request.continues and step.task is Task.PLACE
        plan = self._plan(job, PrimitivePlanner.pick, step, blended=blended)
        job.planned = plan.approach.tool_to_base
        if not job.go_ahead(plan.escape, plan.approach.trajectory, None if blended else plan.lift):
            return
        self._held = self._next_place = self._next_home = None
        self._approach(job, plan)
        self._begin(job, MotionStage.GRIPPING)
        self._held, grasp = plan.held, plan.held.grasp
        width_m = self._hand.grip()
        tolerance_m = max(_WIDTH_TOLERANCE_M, _WIDTH_TOLERANCE_SHARE * grasp.width_m)
        blocked_m = grasp.opening_m - 0.001
        if not max(EMPTY_BELOW_M, grasp.width_m - tolerance_m) < width_m < blocked_m:
            self._held = None
            job.cancel.raise_if_cancelled()
            self._hand.open_to(grasp.opening_m, job.cancel)
            self._move(job, plan.lift)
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
        """The fingers take their opening on the way, if there is time for it."""
        if plan.escape:
            self._move(job, plan.escape)
        opening_m = plan.held.grasp.opening_m
        needed_s = self._hand.travel_time_s(self._feed.fresh().opening_m, opening_m)
        # The guard holds a whole motion to the widest opening in it.
        if needed_s + _FINGER_LEAD_S > plan.descent_s or self._warden.has_barriers:
            self._begin(job, MotionStage.GRIPPING)
            self._hand.open_to(opening_m, job.cancel)
        else:
            self._hand.start_towards(opening_m)

        were_ready = were_pushed = False

        def watch_fingers(progress_s: float, sample: JointSample) -> None:
            nonlocal were_ready, were_pushed
            if progress_s >= plan.descent_s:
                if sample.opening_m < opening_m and not self._hand.is_at_command(sample.opening_m):
                    were_pushed = were_ready
                    raise not_following(sample.opening_m, opening_m)
                were_ready = True

        try:
            self._arrive(job, plan.approach, watch_fingers)
        except EdgeVlaError as error:
            has_met_something = were_pushed or error.code is ErrorCode.TRACKING_ERROR
            if not (has_met_something and self._is_on_top(plan.held)):
                raise
            job.cancel.raise_if_cancelled()
            raise EdgeVlaError(
                ErrorCode.EMPTY_GRASP, f"A finger came down on {plan.held.name}. It may have moved."
            ) from error

    def _is_on_top(self, wanted: Held) -> bool:
        """Whether the fingertips stand where the object's top would stop them if it had shifted."""
        tip_m = self.kinematics.tool_pose(self._feed.fresh().joints_rad)[:3, 3]
        top_m = (*wanted.grasp.tip_m[:2], wanted.entity.top_z_m)
        return bool(np.abs(tip_m - top_m).max() < _ON_TOP_M)

    def _place(self, job: _Job) -> None:
        step = job.step if job.request.primitive is MotionPrimitive.PLACE else None
        if step:
            self._require_movable(job)
        if not self._is_holding(job):
            if job.request.dry_run and step:
                return self._pick(job)
            self._raise_if_dropped(self._feed.fresh())
            raise EdgeVlaError(
                ErrorCode.HAND_EMPTY, "The hand holds nothing. Pick something first."
            )
        if self._held is None or (step and step.object_id != self._held.entity.id):
            what = self._held.name if self._held else "something that was not picked"
            raise EdgeVlaError(
                ErrorCode.HAND_FULL, f"The hand holds {what}. Put that back, or open the hand."
            )
        scene, planned_step, plan = self._next_place or (None, None, None)
        if not (plan and planned_step == step and self._still_fits(job, scene, plan.carry)):
            plan = self._plan(job, PrimitivePlanner.place, step, blended=job.request.continues)
        retreat = None if job.request.continues else plan.retreat
        job.planned = plan.carry.tool_to_base
        if job.go_ahead(plan.escape, plan.carry.trajectory, retreat):
            if plan.escape:
                self._move(job, plan.escape)
            self._arrive(job, plan.carry)
            self._begin(job, MotionStage.GRIPPING)
            self._permit_fingers(plan.opening_m)
            self._memory.scene, self._next_home = plan.scene, (plan.scene, plan.home)
            self._let_go(job, plan.opening_m)
            if retreat:
                self._move(job, retreat)
        return None

    def _home(self, job: _Job) -> None:
        if (
            np.abs(self._executor.resting_joints(job.cancel) - self._home_rad).max()
            > _SAME_START_RAD
        ):
            scene, plan = self._next_home or (None, None)
            if not (plan and self._still_fits(job, scene, plan)):
                plan = self._plan(job, PrimitivePlanner.home)
            self._go(job, plan)
            # Fingers that rest fully open tell a restarted node that the hand is empty.
            if not job.request.dry_run and not self._is_holding(job) and not self._hand.squeezing:
                self._hand.start_towards(self._widest_m)

    def _point(self, job: _Job) -> None:
        self._go(job, self._plan(job, PrimitivePlanner.point, job.step))

    def _move_to_pose(self, job: _Job) -> None:
        if job.request.tool_to_base is None:
            raise InputError("The skill 'move_to_pose' needs a tool pose.")
        self._go(job, self._plan(job, PrimitivePlanner.move_to_pose, job.request.tool_to_base))

    def _open(self, job: _Job) -> None:
        self._permit_fingers(self._widest_m)
        if job.go_ahead():
            self._begin(job, MotionStage.GRIPPING)
            self._next_home = None
            self._let_go(job, self._widest_m)

    def _let_go(self, job: _Job, opening_m: float) -> None:
        """The load is forgotten last, since the rules judge its fall by its shape."""
        try:
            self._hand.open_to(opening_m, job.cancel)
        finally:
            self._held = self._next_place = None

    def _close(self, job: _Job) -> None:
        self._permit_fingers(0.0)
        if job.go_ahead():
            self._begin(job, MotionStage.GRIPPING)
            if not self._hand.is_holding(self._feed.fresh().opening_m):
                self._held = None
            self._next_home = None
            self._hand.grip()

    def _is_holding(self, job: _Job) -> bool:
        """Fingers that were found part open are closed to find out, which drops nothing."""
        if self._hand.is_in_doubt(self._feed.fresh().opening_m):
            if not job.go_ahead():
                return False
            self._begin(job, MotionStage.GRIPPING)
            self._hand.grip()
        return self._hand.is_holding(self._feed.fresh().opening_m)

    def _load(self, opening_m: float) -> Solid | None:
        held = self._held
        if not self._hand.is_holding(opening_m):
            return None
        return held.solid if held else UNKNOWN_LOAD

    def _require_movable(self, job: _Job) -> None:
        if job.scene:
            self._warden.rules.require_allowed(job.step, job.scene)

    def _hand_for_rules(self) -> tuple[float, Solid | None]:
        opening_m = self._feed.fresh().opening_m
        return self._hand.widest_m(opening_m), self._load(opening_m)

    def _permit_fingers(self, opening_m: float) -> None:
        if self._warden.rules.keep_out or self._warden.rules.never_move:
            from_m = self._feed.fresh().opening_m
            self._warden.check_fingers(self._executor.path_ahead(), from_m, opening_m)

    def _plan(
        self,
        job: _Job,
        method: Callable[Concatenate[PrimitivePlanner, Situation, Arguments], PlanT],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> PlanT:
        job.onlooker.enter(MotionStage.PLANNING)
        joints_rad = self._executor.resting_joints(job.cancel)
        opening_m = self._feed.fresh().opening_m
        load = self._load(opening_m)
        held = self._held if load else None
        situation = Situation(
            joints_rad=joints_rad, opening_m=opening_m, scene=job.scene, load=load, held=held
        )
        started = time.monotonic()
        plan = self._planning.call(job.cancel, method, situation, *arguments, **keywords)
        job.planning_s += time.monotonic() - started
        return plan

    def _still_fits(self, job: _Job, scene: Scene | None, plan: MovePlan) -> bool:
        offset: FloatArray = self._executor.resting_joints(job.cancel) - plan.trajectory.start_rad
        return scene is job.scene and bool(np.abs(offset).max() < _SAME_START_RAD)

    def _go(self, job: _Job, plan: MovePlan) -> None:
        job.planned = plan.tool_to_base
        if job.go_ahead(plan.trajectory):
            if not self._hand.is_holding(self._feed.fresh().opening_m):
                self._held = None  # It fell while the arm stood, which is no fault of this motion.
            self._arrive(job, plan)

    def _arrive(self, job: _Job, plan: MovePlan, watch: Watcher | None = None) -> None:
        self._move(job, plan.trajectory, watch)
        job.reached = self.kinematics.tool_pose(self._feed.fresh().joints_rad)

    def _move(self, job: _Job, trajectory: Trajectory, watch: Watcher | None = None) -> None:
        self._begin(job, MotionStage.MOVING)
        self._executor.run(
            trajectory, job.cancel, watch or (lambda _, sample: self._raise_if_dropped(sample))
        )
        job.has_moved = True

    def _begin(self, job: _Job, stage: MotionStage) -> None:
        job.cancel.raise_if_cancelled()
        self._moving = True
        job.onlooker.enter(stage)

    def _raise_if_dropped(self, sample: JointSample) -> None:
        held = self._held
        if held and not self._hand.is_holding(sample.opening_m):
            self._held = self._next_place = None
            raise EdgeVlaError(ErrorCode.OBJECT_DROPPED, f"The hand has dropped {held.name}.")
