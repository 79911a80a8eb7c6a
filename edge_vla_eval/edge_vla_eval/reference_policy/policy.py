"""The reference policy's control loop, which turns each observation into a chunk of actions."""

import threading
from dataclasses import dataclass, field, replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import Scene
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.self_filter import SelfFilter
from edge_vla_description.profile import RobotProfile
from edge_vla_eval.reference_policy.action_selection import ActionSelector
from edge_vla_eval.reference_policy.observation import CLOSED, OPEN, Observation
from edge_vla_eval.reference_policy.scripted_motion import EpisodePlan, MotionScripter, Segment
from edge_vla_perception.perceiver import Perceiver

HORIZON = 20  # Actions in each chunk.

_WAYPOINT_TOLERANCE_RAD = 0.01  # The arm is at a waypoint if every joint is this near it.
_MAX_DEVIATION_RAD = 0.3  # An arm this far from its plan was moved by something else.
_FINGER_TOLERANCE_M = 0.003
_FINGER_STALL_M = 0.0005  # Fingers that move less between two observations have stopped.
_POSITION_TOLERANCE_M = 0.02  # An object that has shifted less than this has not been moved.
_MAX_ROLL_M = 0.15  # A released object may roll this far by itself.


class ReferencePolicy:
    """The state that all connections share: the model, its caches and the robot's geometry."""

    def __init__(self, robot: RobotProfile, selector: ActionSelector) -> None:
        self.robot, self._selector = robot, selector
        self._kinematics = Kinematics(robot)
        self._self_filter = SelfFilter(robot, self._kinematics)
        self._scripter = MotionScripter(robot, self._kinematics)
        self._lock = threading.Lock()

    def perceive(self, observation: Observation, perceiver: Perceiver) -> Scene:
        arm = ArmState(
            moving=False,
            at_home=False,
            holding=False,
            gripper_width_m=observation.opening_m,
            tool_to_base=self._kinematics.tool_pose(observation.joints_rad),
            body_spheres_m=self._self_filter.spheres(
                observation.joints_rad, observation.opening_m, ()
            ),
        )
        return perceiver.perceive(observation.frame, observation.optical_to_base, arm)

    def decide(self, observation: Observation, scene: Scene) -> tuple[EpisodePlan, str]:
        """Return a plan, which is empty if nothing can be done, and a note that explains it."""
        with self._lock:
            choice = self._selector.choose(observation.prompt, scene)
        if choice is None:
            return EpisodePlan(()), "The policy sees nothing to lift."
        note = f"The policy chose the object at pixel {list(choice.object.pixel)}"
        if choice.relation and choice.target:
            note += f", to go {choice.relation.value} the target at {list(choice.target.pixel)}"
        try:
            return self._scripter.plan(choice, scene, observation.joints_rad), f"{note}."
        except EdgeVlaError as error:
            return EpisodePlan(()), f"{note}. {error.message}"


@dataclass(eq=False)
class _Episode:
    """Progress through one plan.

    Attributes:
        segment: The index of the current segment.
        row: The index of that segment's waypoint at which the arm was last observed.
        opening_at_end_m: The gripper's previous opening, while the arm waits at a segment's end.
        final_positions_m: Where the objects were when the episode finished.
    """

    prompt: str
    plan: EpisodePlan
    note: str
    start_rad: FloatArray
    segment: int = 0
    row: int = 0
    opening_at_end_m: float | None = None
    perceiver: Perceiver = field(default_factory=Perceiver)
    final_positions_m: FloatArray | None = None

    @property
    def remaining(self) -> Segment:
        """The rest of the current segment, or only the last row once the episode is over."""
        segments = self.plan.segments
        if not segments:
            return Segment.hold(self.start_rad, closed=False)
        segment = segments[min(self.segment, len(segments) - 1)]
        return replace(segment, rows_rad=segment.rows_rad[-1 if self.is_over else self.row :])

    @property
    def is_over(self) -> bool:
        return self.segment >= len(self.plan.segments)


class Session:
    """One client's episodes. Progress is read from the joint positions, not from a clock.

    The protocol has no reset message. A new episode therefore begins when the prompt changes, when
    the arm is far from its plan or back at its start, or when objects move after an episode ends.
    """

    def __init__(self, policy: ReferencePolicy) -> None:
        self._policy = policy
        self._max_opening_m = policy.robot.gripper.max_opening_m
        self._episode: _Episode | None = None

    def act(self, observation: Observation) -> tuple[FloatArray, str]:
        """Return `HORIZON` rows of joint and gripper targets, and a human-readable note."""
        episode, joints_rad = self._episode, observation.joints_rad
        if episode is None or self._has_ended(episode, observation):
            self._episode = None
            # Partly open fingers may hold something, so close them and do not move.
            if (
                _FINGER_TOLERANCE_M
                < observation.opening_m
                < self._max_opening_m - _FINGER_TOLERANCE_M
            ):
                return _chunk(Segment.hold(joints_rad, closed=True)), "The gripper is not empty."
            scene = self._policy.perceive(observation, Perceiver())
            plan, note = self._policy.decide(observation, scene)
            episode = self._episode = _Episode(observation.prompt, plan, note, joints_rad)
            if episode.is_over:
                episode.final_positions_m = _object_positions_m(scene, None)
        elif not episode.is_over:
            self._advance(episode, observation)
        remaining = episode.remaining
        if episode.is_over:
            remaining = Segment.hold(joints_rad, remaining.closed_after)
        return _chunk(remaining), episode.note

    def _has_ended(self, episode: _Episode, observation: Observation) -> bool:
        remaining = episode.remaining
        has_strayed = _joint_errors_rad(remaining, observation).min() > _MAX_DEVIATION_RAD
        if has_strayed or observation.prompt != episode.prompt:
            return True
        if not episode.is_over:
            # An arm that is still at its start may have been reset for a new scene, so plan again.
            is_at_start = (
                np.abs(observation.joints_rad - episode.start_rad).max() < _WAYPOINT_TOLERANCE_RAD
            )
            is_open = observation.opening_m > self._max_opening_m - _FINGER_TOLERANCE_M
            return bool(episode.segment == 0 and is_at_start and is_open)
        if remaining.closed_after:
            return False
        scene = self._policy.perceive(observation, episode.perceiver)
        positions_m = _object_positions_m(scene, episode.plan.release_m)
        if episode.final_positions_m is None:
            episode.final_positions_m = positions_m
        return not _same_positions(positions_m, episode.final_positions_m)

    def _advance(self, episode: _Episode, observation: Observation) -> None:
        """Track the arm along its segment, and start the next once the gripper has finished."""
        segment = episode.remaining
        errors_rad = _joint_errors_rad(segment, observation)
        if errors_rad[-1] > _WAYPOINT_TOLERANCE_RAD:
            episode.row += int(errors_rad.argmin())
            return
        episode.row += len(errors_rad) - 1
        previous_opening_m, episode.opening_at_end_m = (
            episode.opening_at_end_m,
            observation.opening_m,
        )
        stalled = (
            previous_opening_m is not None
            and abs(previous_opening_m - observation.opening_m) < _FINGER_STALL_M
        )
        if segment.closed_after:
            grip_width_m = min(episode.plan.width_m, self._max_opening_m - 2 * _FINGER_TOLERANCE_M)
            reached = observation.opening_m < grip_width_m + _FINGER_TOLERANCE_M
        else:
            reached = observation.opening_m > self._max_opening_m - _FINGER_TOLERANCE_M
        if reached or stalled or segment.closed == segment.closed_after:
            episode.segment, episode.row, episode.opening_at_end_m = episode.segment + 1, 0, None


def _joint_errors_rad(segment: Segment, observation: Observation) -> FloatArray:
    return np.asarray(np.abs(segment.rows_rad - observation.joints_rad).max(axis=1))


def _chunk(segment: Segment) -> FloatArray:
    """The segment's next rows. Past its end, the arm holds still while the gripper moves."""
    indices = np.arange(1, HORIZON + 1)
    closed = np.where(indices < len(segment.rows_rad), segment.closed, segment.closed_after)
    rows_rad = segment.rows_rad[np.minimum(indices, len(segment.rows_rad) - 1)]
    return np.column_stack([rows_rad, np.where(closed, CLOSED, OPEN)])


def _object_positions_m(scene: Scene, release_m: FloatArray | None) -> FloatArray:
    """The liftable objects' x, y positions, except those near ``release_m``, which may roll."""
    objects = [each for each in scene.entities if each.is_solid]
    positions_m = np.array([each.center_m[:2] for each in objects]).reshape(-1, 2)
    if release_m is None:
        return positions_m
    distances_m = np.linalg.norm(positions_m - release_m[:2], axis=1)
    return np.asarray(positions_m[distances_m > _MAX_ROLL_M])


def _same_positions(first_m: FloatArray, second_m: FloatArray) -> bool:
    is_match = np.linalg.norm(first_m[:, None] - second_m, axis=2) < _POSITION_TOLERANCE_M
    return bool(is_match.any(axis=0).all() and is_match.any(axis=1).all())
