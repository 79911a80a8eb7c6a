"""Receives the robot's joint states, validates them, and passes them to waiting threads."""

import bisect
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_control.parameters import ArmParameters
from edge_vla_description.profile import RobotProfile

_POLL_S = 0.02  # The longest wait for a new sample.
_SPEED_WINDOW_S = 0.015  # Velocities are finite differences over at least this time.
_AT_REST_RAD_S = 0.03  # A joint that is slower than this is at rest.
_CLOCK_MISMATCH_S = 30.0  # Stamps this far from the node's clock come from another clock.
_CLOCK_RESET_S = 0.5  # A stamp that goes back this far means that the simulator was reset.
# Joint states must stay stale this long to count as a fault. After this process was starved of CPU,
# the newest clock message may be handled before the joint states that arrived with it.
_STALE_GRACE_S = 0.25
_HISTORY_LENGTH = 2000  # Four seconds of a UR's joint states.


@dataclass(frozen=True, eq=False)
class JointSample:
    """The arm and the fingers at one time on the robot's clock."""

    stamp_s: float
    joints_rad: FloatArray
    velocities_rad_s: FloatArray
    opening_m: float

    @property
    def is_at_rest(self) -> bool:
        return bool(np.abs(self.velocities_rad_s).max() < _AT_REST_RAD_S)


class JointFeed:
    """The latest joint states. Their stamps time all motion, so a simulator may run at any rate."""

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ArmParameters,
        clock_s: Callable[[], float],
        *,
        has_gripper: bool = True,
    ) -> None:
        """Without a gripper, no finger joint is expected, and the fingers count as fully open."""
        self._finger_names = profile.gripper.joints if has_gripper else ()
        self._profile = profile
        self._parameters = parameters
        self.clock_s = clock_s
        self._changed = threading.Condition()
        self._recent: deque[JointSample] = deque()
        self._history: deque[JointSample] = deque(maxlen=_HISTORY_LENGTH)
        self._fingers: dict[str, float] = {}
        self._fingers_received_at = self._received_at = time.monotonic()
        self._clock_offset_s = 0.0
        self._too_old_since: float | None = None
        self._silent_since: float | None = None
        self._missing_joints = ""

    @property
    def last(self) -> JointSample | None:
        """The newest sample, however old."""
        with self._changed:
            return self._recent[-1] if self._recent else None

    def nearest(self, stamp_s: float) -> JointSample:
        """The recent sample whose stamp is nearest to a time. At least one sample must exist."""
        with self._changed:
            history = self._history
            index = bisect.bisect(history, stamp_s, hi=len(history) - 1, key=lambda s: s.stamp_s)
            neighbours = history[max(index - 1, 0)], history[index]
        return min(neighbours, key=lambda each: abs(each.stamp_s - stamp_s))

    def update(self, stamp_s: float, names: Sequence[str], positions: Sequence[float]) -> None:
        """Store one ``JointState`` message. The gripper may be reported in messages of its own."""
        finite_positions = {n: p for n, p in zip(names, positions, strict=False) if np.isfinite(p)}
        arm, fingers = self._profile.joint_names, self._finger_names
        with self._changed:
            for name in set(fingers).intersection(names):
                self._fingers.pop(name, None)  # A NaN must not leave the old value in place.
                if name in finite_positions:
                    self._fingers[name] = finite_positions[name]
                self._fingers_received_at = time.monotonic()
            if self._recent and not any(name in names for name in arm):
                return
            missing = [
                name
                for name in (*arm, *fingers)
                if name not in {**finite_positions, **self._fingers}
            ]
            self._missing_joints = ", ".join(missing)
            if not missing:
                self._add(
                    stamp_s, np.array([finite_positions[name] for name in arm], dtype=np.float64)
                )
            self._changed.notify_all()

    def fresh(self) -> JointSample:
        """Return the newest sample, or raise the error that says why it cannot be trusted."""
        with self._changed:
            if self._missing_joints:
                raise EdgeVlaError(
                    ErrorCode.BAD_JOINT_STATES,
                    f"The joint states give no position for {self._missing_joints}. "
                    "Check the driver, and the joints' names in the robot profile.",
                )
            if not self._recent:
                raise _stale_error("No joint states have come")
            self._check_times(self._recent[-1])
            return self._recent[-1]

    def after(self, sample: JointSample) -> JointSample:
        """Wait briefly for a newer sample, and return the newest, which may still be ``sample``."""
        with self._changed:
            self._changed.wait_for(lambda: self._recent[-1] is not sample, _POLL_S)
        newest = self.fresh()
        if newest.stamp_s < sample.stamp_s:
            raise EdgeVlaError(
                ErrorCode.CLOCK_MISMATCH,
                "The joint states' time jumped back. Was the simulator reset? Send the goal again.",
            )
        return newest

    def _add(self, stamp_s: float, joints_rad: FloatArray) -> None:
        recent = self._recent
        if recent and stamp_s <= recent[-1].stamp_s:
            if recent[-1].stamp_s - stamp_s < _CLOCK_RESET_S:
                return  # A paused simulator may repeat a stamp, which is not new data.
            recent.clear()
            self._history.clear()
        while len(recent) > 1 and stamp_s - recent[1].stamp_s >= _SPEED_WINDOW_S:
            recent.popleft()
        # Differentiate the positions, since not every driver reports velocities.
        velocities = np.zeros_like(joints_rad)
        if recent:
            velocities = (joints_rad - recent[0].joints_rad) / (stamp_s - recent[0].stamp_s)
        gripper = self._profile.gripper
        opening_m = gripper.width_at(self._fingers) if self._finger_names else gripper.max_opening_m
        if not self._finger_names:
            self._fingers_received_at = time.monotonic()
        recent.append(JointSample(stamp_s, joints_rad, velocities, opening_m))
        self._history.append(recent[-1])
        self._received_at = time.monotonic()
        self._silent_since = None
        self._clock_offset_s = self.clock_s() - stamp_s

    def _check_times(self, sample: JointSample) -> None:
        now, clock_s = time.monotonic(), self.clock_s()
        if abs(self._clock_offset_s) > _CLOCK_MISMATCH_S:
            raise EdgeVlaError(
                ErrorCode.CLOCK_MISMATCH,
                f"The joint states are stamped {sample.stamp_s:.0f} s, but the control node's "
                f"clock reads {clock_s:.0f} s. Set use_sim_time to true with a simulator and to "
                "false without one, and synchronise the machines' clocks.",
            )
        receipts = {"joint": self._received_at, "finger": self._fingers_received_at}
        for kind, received_at in receipts.items():
            if now - received_at > self._parameters.joint_state_timeout_s:
                raise _stale_error(f"No new {kind} states have come for {now - received_at:.1f} s")
        age_s = clock_s - sample.stamp_s
        if age_s <= self._parameters.joint_state_max_age_s:
            self._too_old_since = None
        elif self._too_old_since is None:
            self._too_old_since = now
        elif now - self._too_old_since > _STALE_GRACE_S:
            raise _stale_error(f"The newest joint state is {age_s:.1f} s old")
        # A gap in the joint states has a shorter limit than a delay, since it hides the motion.
        gap_s = age_s - max(self._clock_offset_s, 0.0)
        if sample.is_at_rest or gap_s <= self._parameters.joint_state_max_gap_s:
            return
        if self._silent_since is None:
            self._silent_since = now
        elif now - self._silent_since > _STALE_GRACE_S:
            raise _stale_error(
                f"The joint states ceased {gap_s:.1f} s ago, while the arm was moving"
            )


def _stale_error(problem: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.STALE_JOINT_STATES,
        f"{problem}. Check that the robot's driver is running, or the simulator is not paused.",
    )
