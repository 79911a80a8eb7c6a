"""From observations to chunks of actions. It tells for itself when a new episode begins."""

import threading
from dataclasses import dataclass, field

import numpy as np

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import Scene
from edge_vla_control.model.body import Body
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_description.profile import RobotProfile
from edge_vla_eval.reference_policy.choosing import Chooser
from edge_vla_eval.reference_policy.moving import Course, Leg, Mover
from edge_vla_eval.reference_policy.observation import CLOSED, OPEN, Observation
from edge_vla_perception.perceiver import Perceiver

HORIZON = 20

_ARRIVED_RAD = 0.01
_STRAYED_RAD = 0.3
_FINGER_TOLERANCE_M = 0.003
_FINGERS_STILL_M = 0.0005
_SAME_PLACE_M = 0.02
_MAY_ROLL_M = 0.15


class Reference:
    """What all connections share: the model, its caches and the robot's geometry."""

    def __init__(self, robot: RobotProfile, chooser: Chooser) -> None:
        self.robot, self._chooser = robot, chooser
        self._kinematics = Kinematics(robot)
        self._body = Body(robot, self._kinematics)
        self._mover = Mover(robot, self._kinematics)
        self._lock = threading.Lock()

    def look(self, seen: Observation, perceiver: Perceiver) -> Scene:
        arm = ArmState(
            moving=False,
            at_home=False,
            holding=False,
            gripper_width_m=seen.opening_m,
            tool_to_base=self._kinematics.tool_pose(seen.joints_rad),
            body_spheres_m=self._body.spheres(seen.joints_rad, seen.opening_m, None),
        )
        return perceiver.perceive(seen.frame, seen.optical_to_base, arm)

    def decide(self, seen: Observation, scene: Scene) -> tuple[Course, str]:
        """A course, which has no legs if nothing can be done, and a note that says which it is."""
        with self._lock:
            choice = self._chooser.choose(seen.prompt, scene)
        if choice is None:
            return Course(()), "It sees nothing to lift."
        note = f"It chose the thing at pixel {list(choice.thing.pixel)}"
        if choice.relation and choice.target:
            note += f", to go {choice.relation.value} that at {list(choice.target.pixel)}"
        try:
            return self._mover.course(choice, scene, seen.joints_rad), f"{note}."
        except EdgeVlaError as error:
            return Course(()), f"{note}. {error.message}"


@dataclass(eq=False)
class _Episode:
    """``row`` is how far along its leg the arm was last seen."""

    prompt: str
    course: Course
    note: str
    start_rad: FloatArray
    leg: int = 0
    row: int = 0
    opening_at_end_m: float | None = None
    perceiver: Perceiver = field(default_factory=Perceiver)
    left_behind_m: FloatArray | None = None

    @property
    def ahead(self) -> Leg:
        """What is left of the present leg; at the end, standing."""
        legs = self.course.legs
        if not legs:
            return Leg(self.start_rad[None], False, False)
        leg = legs[min(self.leg, len(legs) - 1)]
        return Leg(leg.rows_rad[-1 if self.is_over else self.row :], leg.closed, leg.closed_after)

    @property
    def is_over(self) -> bool:
        return self.leg >= len(self.course.legs)


class Session:
    """One client's run of episodes. Progress is read from the joints, never from a count or clock.

    A new episode begins when the prompt changes, when the arm is found far from its course or
    back at its start, or when the table changes after the last episode is over.
    """

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._widest_m = reference.robot.gripper.max_opening_m
        self._episode: _Episode | None = None

    def act(self, seen: Observation) -> tuple[FloatArray, str]:
        """`HORIZON` rows of joints and gripper, and a note for people."""
        episode = self._episode
        if episode is None or self._has_ended(episode, seen):
            self._episode = None
            # Only closing tells whether fingers that are part open hold something.
            if _FINGER_TOLERANCE_M < seen.opening_m < self._widest_m - _FINGER_TOLERANCE_M:
                return _chunk(Leg(seen.joints_rad[None], True, True)), "Its hand is not empty."
            scene = self._reference.look(seen, Perceiver())
            course, note = self._reference.decide(seen, scene)
            episode = self._episode = _Episode(seen.prompt, course, note, seen.joints_rad)
            if episode.is_over:
                episode.left_behind_m = _places_m(scene, None)
        elif not episode.is_over:
            self._advance(episode, seen)
        ahead = episode.ahead
        if episode.is_over:
            ahead = Leg(seen.joints_rad[None], ahead.closed_after, ahead.closed_after)
        return _chunk(ahead), episode.note

    def _has_ended(self, episode: _Episode, seen: Observation) -> bool:
        ahead = episode.ahead
        if seen.prompt != episode.prompt or _gaps_rad(ahead, seen).min() > _STRAYED_RAD:
            return True
        if not episode.is_over:
            # An arm that has not set out may as well have been put back, before another table.
            is_at_start = np.abs(seen.joints_rad - episode.start_rad).max() < _ARRIVED_RAD
            is_open = seen.opening_m > self._widest_m - _FINGER_TOLERANCE_M
            return bool(episode.leg == 0 and is_at_start and is_open)
        if ahead.closed_after:
            return False
        scene = self._reference.look(seen, episode.perceiver)
        places_m = _places_m(scene, episode.course.release_m)
        if episode.left_behind_m is None:
            episode.left_behind_m = places_m
        return not _are_same(places_m, episode.left_behind_m)

    def _advance(self, episode: _Episode, seen: Observation) -> None:
        leg = episode.ahead
        gaps_rad = _gaps_rad(leg, seen)
        if gaps_rad[-1] > _ARRIVED_RAD:
            episode.row += int(gaps_rad.argmin())
            return
        episode.row += len(gaps_rad) - 1
        before_m, episode.opening_at_end_m = episode.opening_at_end_m, seen.opening_m
        stalled = before_m is not None and abs(before_m - seen.opening_m) < _FINGERS_STILL_M
        if leg.closed_after:
            gripped_m = min(episode.course.width_m, self._widest_m - 2 * _FINGER_TOLERANCE_M)
            there = seen.opening_m < gripped_m + _FINGER_TOLERANCE_M
        else:
            there = seen.opening_m > self._widest_m - _FINGER_TOLERANCE_M
        if there or stalled or leg.closed == leg.closed_after:
            episode.leg, episode.row, episode.opening_at_end_m = episode.leg + 1, 0, None


def _gaps_rad(leg: Leg, seen: Observation) -> FloatArray:
    return np.asarray(np.abs(leg.rows_rad - seen.joints_rad).max(axis=1))


def _chunk(leg: Leg) -> FloatArray:
    """The rows after the one that the arm is at, padded with the last. Then the fingers move."""
    indices = np.arange(1, HORIZON + 1)
    closed = np.where(indices < len(leg.rows_rad), leg.closed, leg.closed_after)
    rows_rad = leg.rows_rad[np.minimum(indices, len(leg.rows_rad) - 1)]
    return np.column_stack([rows_rad, np.where(closed, CLOSED, OPEN)])


def _places_m(scene: Scene, release_m: FloatArray | None) -> FloatArray:
    """Where the liftable things are, apart from any that may still be rolling from its release."""
    things = [each for each in scene.entities if each.is_solid]
    places_m = np.array([each.center_m[:2] for each in things]).reshape(-1, 2)
    if release_m is None:
        return places_m
    return np.asarray(places_m[np.linalg.norm(places_m - release_m[:2], axis=1) > _MAY_ROLL_M])


def _are_same(these_m: FloatArray, those_m: FloatArray) -> bool:
    close = np.linalg.norm(these_m[:, None] - those_m, axis=2) < _SAME_PLACE_M
    return bool(close.any(axis=0).all() and close.any(axis=1).all())
