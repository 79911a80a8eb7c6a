"""Follows a policy's chunks with the same executor, hand and memory as the planned skills."""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.chunks import Chunk
from edge_vla_common.types.motion import MotionStage
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_control.execution.executor import Executor, Splice
from edge_vla_control.execution.following import grip
from edge_vla_control.execution.following.active_trajectory import ActiveTrajectory
from edge_vla_control.execution.following.inbox import Inbox
from edge_vla_control.execution.following.segments import Segment, refused, stretches_of
from edge_vla_control.execution.gripper import Hand
from edge_vla_control.execution.joint_feed import JointFeed, JointSample
from edge_vla_control.execution.primitive_runner import Onlooker, PrimitiveRunner
from edge_vla_control.model.limits import Limits
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.process import Planning
from edge_vla_control.safety.collision_monitor import CollisionMonitor
from edge_vla_description.profile import RobotProfile

_STILL_RAD = 0.001
_WIDER_M = 0.003


@dataclass
class _Session:
    """One goal.

    Attributes:
        queue: The stretches that are yet to begin.
        released: The ids of what the hand has let go and no look has shown since.
    """

    inbox: Inbox
    cancel: CancelToken
    onlooker: Onlooker
    queue: deque[Segment] = field(default_factory=deque)
    released: set[int] = field(default_factory=set)
    lookout: CollisionMonitor | None = None


class Follower(PrimitiveRunner):
    """A `PrimitiveRunner` that can also give the arm to a policy, and carry on where that left off."""

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ControlParameters,
        planning: Planning,
        executor: Executor,
        hand: Hand,
        feed: JointFeed,
    ) -> None:
        super().__init__(profile, planning, executor, hand, feed)
        self._profile = profile
        self._parameters = parameters

    def follow(
        self, scene: Scene, inbox: Inbox, cancel: CancelToken, onlooker: Onlooker
    ) -> NoReturn:
        """Run the inbox's chunks until cancelled or one fails. It raises with the arm standing."""
        self.last_poses = (None, None)
        self._next_place = self._next_home = None
        if not self._hand.is_holding(self._feed.fresh().opening_m):
            self._held = None  # It fell while the arm stood, which is no fault of the policy.
        self._hear(scene)
        session = _Session(inbox, cancel, onlooker)
        try:
            while True:
                if chunk := inbox.take():
                    self._enqueue(session, chunk)
                if session.queue:
                    self._play(session, session.queue.popleft())
                else:
                    self._stand(session)
        finally:
            self._moving = False

    def _enqueue(self, session: _Session, chunk: Chunk) -> None:
        margin_rad = self._parameters.following.jump_margin_rad
        limits = Limits.of(self._profile)
        session.queue = deque(stretches_of(chunk, self._profile.joint_names, limits, margin_rad))

    def _stand(self, session: _Session) -> None:
        """Wait for the next joint state. The controller holds the last setpoint by itself."""
        self._moving = False
        session.inbox.report(0.0)
        session.cancel.raise_if_cancelled()
        self._raise_if_dropped(self._feed.after(self._feed.fresh()))
        timeout_s = self._parameters.following.idle_timeout_s
        if session.inbox.silence_s > timeout_s:
            raise EdgeVlaError(
                ErrorCode.TIMEOUT,
                f"The policy's caller has been silent for {timeout_s:g} s, so it has lost the arm.",
            )

    def _play(self, session: _Session, stretch: Segment) -> None:
        session.inbox.report(math.inf)
        if scene := session.inbox.take_scene():
            self._hear(self._with_released(session, scene))
        if stretch.grips:
            self._close_fingers(session)
        else:
            self._open_fingers(session)
        joints_rad = self._executor.resting_joints(session.cancel)
        if np.abs(stretch.points_rad[1:] - joints_rad).max() < _STILL_RAD:
            return
        course = ActiveTrajectory(
            joints_rad,
            stretch,
            self._look_out(session),
            Limits.of(self._profile, self._parameters.speed_scale),
            self._parameters.speed_scale,
            self._warden,
            self._feed.clock_s,
        )

        def watch(progress_s: float, sample: JointSample) -> Splice | None:
            self._raise_if_dropped(sample)
            if chunk := session.inbox.take():
                self._enqueue(session, chunk)
            queue, confirms = session.queue, self._parameters.confirm
            # A chunk that was asked for before the fingers moved could undo what they did.
            session.inbox.report(math.inf if queue or confirms else course.left_s(progress_s))
            if confirms or not queue or queue[0].grips != stretch.grips:
                return None
            return course.branch(progress_s, queue[0], queue.popleft)

        session.onlooker.preview([course.trajectory])
        self._enter(session, MotionStage.MOVING)
        self._executor.run(course.trajectory, session.cancel, watch)

    def _close_fingers(self, session: _Session) -> None:
        if self._hand.squeezing:
            return
        self._permit_fingers(0.0)
        session.onlooker.preview([])
        self._enter(session, MotionStage.GRIPPING)
        sample = self._feed.fresh()
        tool_to_base = self.kinematics.tool_pose(sample.joints_rad)
        gripper, opening_m = self._profile.gripper, sample.opening_m
        things = grip.between_fingers(self._scene, gripper, tool_to_base, opening_m)
        width_m = self._hand.grip()
        if things and self._hand.is_holding(width_m):
            self._held = grip.taken(things[0], tool_to_base, width_m, opening_m)

    def _open_fingers(self, session: _Session) -> None:
        """As wide as there is room for, so that they push nothing aside."""
        sample = self._feed.fresh()
        holding = self._hand.is_holding(sample.opening_m)
        if sample.opening_m > self._widest_m - _WIDER_M and not holding:
            return
        joints_rad = self._executor.resting_joints(session.cancel)
        opening_m = self._look_out(session).widest_opening_m(joints_rad, self._widest_m)
        if opening_m < min(sample.opening_m + _WIDER_M, self._widest_m):
            if self._hand.squeezing:
                raise refused("the fingers have no room to open")
            return
        self._permit_fingers(opening_m)
        session.onlooker.preview([])
        self._enter(session, MotionStage.GRIPPING)
        held = self._held
        try:
            self._hand.open_to(opening_m, session.cancel)
        finally:  # A cancel does not stop the fingers.
            if not self._hand.squeezing:
                self._held = None
                if held:
                    tool_to_base = self.kinematics.tool_pose(joints_rad)
                    self._hear(grip.after_release(self._scene, held, tool_to_base))
                    session.released.add(held.entity.id)

    def _look_out(self, session: _Session) -> CollisionMonitor:
        """For the table and the hand as they are now, with the arm standing."""
        if session.lookout is None or session.lookout.scene is not self._scene:
            session.lookout = CollisionMonitor(
                self._planning, self._parameters, self._scene, session.cancel
            )
        joints_rad = self._executor.resting_joints(session.cancel)
        opening_m = self._feed.fresh().opening_m
        session.lookout.start_at(joints_rad, opening_m, self._load(opening_m), self._held)
        return session.lookout

    def _enter(self, session: _Session, stage: MotionStage) -> None:
        session.cancel.raise_if_cancelled()
        self._moving = True
        session.onlooker.enter(stage)

    def _with_released(self, session: _Session, scene: Scene) -> Scene:
        """What was let go stays where it should have landed, until a look knows better."""
        unseen = [
            each
            for each in self._scene.entities
            if each.id in session.released and not grip.is_seen_again(each, scene)
        ]
        session.released = {each.id for each in unseen}
        others = (each for each in scene.entities if each.id not in session.released)
        return replace(scene, entities=(*others, *unseen))

    def _hear(self, scene: Scene) -> None:
        self._memory.hear(scene, afresh=True)
        self._warden.hear(self._scene, self._held.entity.id if self._held else NO_ENTITY)

    @property
    def _scene(self) -> Scene:
        assert self._memory.scene is not None
        return self._memory.scene
