"""Follows a policy's action chunks, with the same executor and guard as planned motion."""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionStage
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_control.execution.executor import Splice
from edge_vla_control.execution.following import held_object
from edge_vla_control.execution.following.active_trajectory import ActiveTrajectory
from edge_vla_control.execution.following.chunks import (
    ChunkInbox,
    Segment,
    rejection_error,
    split_chunk,
)
from edge_vla_control.execution.following.collision_monitor import CollisionMonitor
from edge_vla_control.execution.joint_feed import JointSample
from edge_vla_control.execution.manipulator import Manipulator, MotionObserver
from edge_vla_control.model.limits import Limits
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.process import PlanningProcess

_MIN_MOTION_RAD = 0.001  # A segment that moves no joint further than this only moves the fingers.
_MIN_OPENING_STEP_M = 0.003  # The fingers are not opened by less than this.


@dataclass
class _Session:
    """The state of one ``Follow`` goal."""

    inbox: ChunkInbox
    cancel: CancelToken
    observer: MotionObserver
    queue: deque[Segment] = field(default_factory=deque)  # The segments that have not begun yet.
    # The ids of the entities that were released, and have not been observed since.
    released_ids: set[int] = field(default_factory=set)
    monitor: CollisionMonitor | None = None


class PolicyFollower:
    """Lets a policy move the arm. Tracks the held entity, so that planned motion can take over."""

    def __init__(
        self, arm: Manipulator, planning: PlanningProcess, parameters: ControlParameters
    ) -> None:
        self._arm = arm
        self._hand = arm.hand
        self._planning = planning
        self._parameters = parameters
        self._widest_m = arm.profile.gripper.max_opening_m

    def follow(
        self, scene: Scene, inbox: ChunkInbox, cancel: CancelToken, observer: MotionObserver
    ) -> NoReturn:
        """Run chunks until a cancellation or a failure. Raise once the arm is at rest."""
        self._arm.forget_lost_object()
        self._set_scene(scene)
        session = _Session(inbox, cancel, observer)
        try:
            while True:
                self._take_chunk(session)
                if session.queue:
                    self._play(session, session.queue.popleft())
                else:
                    self._wait(session)
        finally:
            self._arm.is_commanded = False

    def _take_chunk(self, session: _Session) -> None:
        """Replace the waiting segments with those of a new chunk, if one has come."""
        if chunk := session.inbox.take():
            profile, margin_rad = self._arm.profile, self._parameters.following.jump_margin_rad
            segments = split_chunk(chunk, profile.joint_names, Limits.of(profile), margin_rad)
            session.queue = deque(segments)

    def _wait(self, session: _Session) -> None:
        """Wait for the next joint state. The controller holds the last setpoint by itself."""
        self._arm.is_commanded = False
        session.inbox.report(0.0)
        session.cancel.raise_if_cancelled()
        self._arm.raise_if_dropped(self._arm.feed.after(self._arm.feed.fresh()))
        timeout_s = self._parameters.following.idle_timeout_s
        if session.inbox.silence_s > timeout_s:
            raise EdgeVlaError(
                ErrorCode.TIMEOUT,
                f"The policy's caller has been silent for {timeout_s:g} s, so its goal was ended.",
            )

    def _play(self, session: _Session, segment: Segment) -> None:
        session.inbox.report(math.inf)
        if scene := session.inbox.take_scene():
            self._set_scene(self._with_released(session, scene))
        if segment.grips:
            self._close_fingers(session)
        else:
            self._open_fingers(session)
        joints_rad = self._arm.executor.resting_joints(session.cancel)
        if np.abs(segment.points_rad[1:] - joints_rad).max() < _MIN_MOTION_RAD:
            return
        monitor = self._collision_monitor(session)
        active = ActiveTrajectory(self._arm, monitor, self._parameters.speed_scale)
        active.start(joints_rad, segment)

        def on_progress(progress_s: float, sample: JointSample) -> Splice | None:
            self._arm.raise_if_dropped(sample)
            self._take_chunk(session)
            queue, needs_approval = session.queue, self._parameters.confirm
            # Request no chunk until the fingers have moved: a new one could undo their motion.
            session.inbox.report(math.inf if queue or needs_approval else active.left_s(progress_s))
            if needs_approval or not queue or queue[0].grips != segment.grips:
                return None
            return active.branch(progress_s, queue[0], queue.popleft)

        session.observer.preview([active.trajectory])
        self._arm.begin(MotionStage.MOVING, session.cancel, session.observer)
        self._arm.executor.run(active.trajectory, session.cancel, on_progress)

    def _close_fingers(self, session: _Session) -> None:
        if self._hand.squeezing:
            return
        self._begin_gripping(session, 0.0)
        tool_to_base, opening_m = self._arm.tool_to_base, self._arm.opening_m
        gripper = self._arm.profile.gripper
        entities = held_object.between_fingers(self._scene, gripper, tool_to_base, opening_m)
        width_m = self._hand.grip()
        if entities and self._hand.is_holding(width_m):
            self._arm.held = held_object.held_after_closing(
                entities[0], tool_to_base, width_m, opening_m
            )

    def _open_fingers(self, session: _Session) -> None:
        """Open the fingers as far as there is room, so that they push nothing aside."""
        sample = self._arm.feed.fresh()
        holding = self._hand.is_holding(sample.opening_m)
        if sample.opening_m > self._widest_m - _MIN_OPENING_STEP_M and not holding:
            return
        joints_rad = self._arm.executor.resting_joints(session.cancel)
        opening_m = self._collision_monitor(session).widest_opening_m(joints_rad, self._widest_m)
        if opening_m < min(sample.opening_m + _MIN_OPENING_STEP_M, self._widest_m):
            if self._hand.squeezing:
                raise rejection_error("the fingers have no room to open")
            return
        self._begin_gripping(session, opening_m)
        held = self._arm.held
        try:
            self._hand.open_to(opening_m, session.cancel)
        finally:  # A cancel does not stop the fingers.
            if not self._hand.squeezing:
                self._arm.held = None
                if held:
                    tool_to_base = self._arm.kinematics.tool_pose(joints_rad)
                    self._set_scene(held_object.after_release(self._scene, held, tool_to_base))
                    session.released_ids.add(held.entity.id)

    def _begin_gripping(self, session: _Session, opening_m: float) -> None:
        self._arm.check_opening(opening_m)
        session.observer.preview([])
        self._arm.begin(MotionStage.GRIPPING, session.cancel, session.observer)

    def _collision_monitor(self, session: _Session) -> CollisionMonitor:
        """A monitor for the present scene and gripper state. The arm must be at rest."""
        if session.monitor is None or session.monitor.scene is not self._scene:
            session.monitor = CollisionMonitor(
                self._planning, self._parameters, self._scene, session.cancel
            )
        joints_rad = self._arm.executor.resting_joints(session.cancel)
        opening_m = self._arm.opening_m
        session.monitor.start_at(joints_rad, opening_m, self._arm.load(opening_m), self._arm.held)
        return session.monitor

    def _with_released(self, session: _Session, scene: Scene) -> Scene:
        """Add the released entities that a new scene lacks, at their predicted poses."""
        unobserved = [
            each
            for each in self._scene.entities
            if each.id in session.released_ids and not held_object.is_seen_again(each, scene)
        ]
        session.released_ids = {each.id for each in unobserved}
        others = (each for each in scene.entities if each.id not in session.released_ids)
        return replace(scene, entities=(*others, *unobserved))

    def _set_scene(self, scene: Scene) -> None:
        self._arm.memory.update(scene, force=True)
        held = self._arm.held
        self._arm.rule_checker.set_scene(self._scene, held.entity.id if held else NO_ENTITY)

    @property
    def _scene(self) -> Scene:
        assert self._arm.memory.scene is not None
        return self._arm.memory.scene
