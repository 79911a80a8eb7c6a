"""The arm and gripper as one unit, with the state that planned motion and policies share."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.motion import ArmState, MotionStage
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_common.types.solid import Load
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.execution.executor import Executor
from edge_vla_control.execution.gripper import GripperController
from edge_vla_control.execution.joint_feed import JointFeed, JointSample
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.scene_memory import SceneMemory
from edge_vla_control.model.self_filter import SelfFilter
from edge_vla_control.planning.plans import UNKNOWN_LOAD, HeldObject
from edge_vla_description.profile import RobotProfile

_AT_HOME_RAD = 0.02  # The arm is at home if every joint is this close to its home position.


class MotionObserver(Protocol):
    """Receives the progress of a running goal."""

    def enter(self, stage: MotionStage) -> None:
        """Called as each stage begins."""

    def preview(self, trajectories: Sequence[Trajectory]) -> None:
        """Called before a motion starts. May block, and may raise to forbid the motion."""


class ArmFlags(NamedTuple):
    """The fields of `ArmState` that are cheap to compute."""

    moving: bool
    at_home: bool
    holding: bool
    held_id: int
    pushed_id: int


class Manipulator:
    """Only one goal may use this at a time, but any thread may call `flags` and `state`."""

    def __init__(
        self, profile: RobotProfile, executor: Executor, hand: GripperController, feed: JointFeed
    ) -> None:
        self.profile = profile
        self.executor = executor
        self.hand = hand
        self.feed = feed
        self.kinematics = Kinematics(profile)
        self.home_rad = np.array(profile.home_rad)
        self.memory = SceneMemory(profile.base_frame)  # The latest known scene.
        self.held: HeldObject | None = None  # The entity in the gripper, if it is known.
        # During a push, the entity's id and its shape in the tool frame. It counts as the load.
        self.pushed: tuple[int, Load] | None = None
        self.is_commanded = False  # Whether a goal is moving the arm or the fingers.
        # The held object, and the joints at which `home` ended while holding it. They differ from
        # the home joints if the object had to be kept level.
        self.loaded_home: tuple[HeldObject, FloatArray] | None = None
        self.rule_checker = executor.rule_checker
        self.rule_checker.gripper_state = self._gripper_state
        executor.path_monitor.scene_and_load = self._scene_and_load
        hand.check_opening = self.check_opening
        self._self_filter = SelfFilter(profile, self.kinematics)

    @property
    def opening_m(self) -> float:
        """The measured gap between the fingers."""
        return self.feed.fresh().opening_m

    @property
    def tool_to_base(self) -> Transform:
        """The measured pose of the tool."""
        return self.kinematics.tool_pose(self.feed.fresh().joints_rad)

    @property
    def is_holding(self) -> bool:
        return self.hand.is_holding(self.opening_m)

    def flags(self, sample: JointSample) -> ArmFlags:
        holding, held = self.hand.is_holding(sample.opening_m), self.held
        # At its setpoint the arm counts as stopped, since the measured speed lags slightly.
        moving = self.is_commanded or not (
            sample.is_at_rest or self.executor.is_at_setpoint(sample)
        )
        homes_rad, loaded_home = [self.home_rad], self.loaded_home
        if holding and loaded_home and loaded_home[0] is held:
            homes_rad.append(loaded_home[1])
        at_home = any(np.abs(sample.joints_rad - each).max() < _AT_HOME_RAD for each in homes_rad)
        held_id = held.entity.id if holding and held else NO_ENTITY
        pushed_id = pushed[0] if (pushed := self.pushed) else NO_ENTITY
        return ArmFlags(moving, at_home, holding, held_id, pushed_id)

    def state(self, sample: JointSample) -> ArmState:
        joints_rad, opening_m = sample.joints_rad, sample.opening_m
        return ArmState(
            **self.flags(sample)._asdict(),
            gripper_width_m=opening_m,
            tool_to_base=self.kinematics.tool_pose(joints_rad),
            body_spheres_m=self._self_filter.spheres(joints_rad, opening_m, self.load(opening_m)),
        )

    def load(self, opening_m: float) -> Load:
        """The held object's solids in the tool frame. Empty if this opening holds nothing."""
        held = self.held
        if not self.hand.is_holding(opening_m):
            return ()
        return held.solids if held else UNKNOWN_LOAD

    def begin(self, stage: MotionStage, cancel: CancelToken, observer: MotionObserver) -> None:
        """Announce that the arm or the fingers are about to move."""
        cancel.raise_if_cancelled()
        self.is_commanded = True
        observer.enter(stage)

    def check_opening(self, opening_m: float) -> None:
        """Raise ``RULE_VIOLATED`` if the site's rules forbid moving the fingers to an opening."""
        if self.rule_checker.rules.keep_out or self.rule_checker.rules.never_move:
            self.rule_checker.check_fingers(self.executor.path_ahead(), self.opening_m, opening_m)

    def forget_lost_object(self) -> None:
        """Forget an object that fell while the arm was idle, so no later motion reports a drop."""
        if not self.is_holding:
            self.held = None

    def raise_if_dropped(self, sample: JointSample) -> None:
        held = self.held
        if held and not self.hand.is_holding(sample.opening_m):
            self.held = None
            raise EdgeVlaError(ErrorCode.OBJECT_DROPPED, f"The hand has dropped {held.name}.")

    def _scene_and_load(self) -> tuple[Scene | None, Load, int]:
        if pushed := self.pushed:  # Its old place stays known, for clouds from before the stroke.
            return self.memory.scene, pushed[1], NO_ENTITY
        sample = self.feed.fresh()
        return self.memory.scene, self.load(sample.opening_m), self.flags(sample).held_id

    def _gripper_state(self) -> tuple[float, Load]:
        opening_m = self.opening_m
        load = pushed[1] if (pushed := self.pushed) else self.load(opening_m)
        return self.hand.widest_m(opening_m), load
