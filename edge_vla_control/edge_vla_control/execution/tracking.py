"""Tracks an arm's progress along a trajectory from its joint states, and detects deviations."""

from collections.abc import Sequence

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.execution.joint_feed import JointSample
from edge_vla_control.model.trajectory import brake_along, brake_straight
from edge_vla_control.parameters import ArmParameters

_START_TIMEOUT_S = 3.0  # The longest wait for the arm to start moving.
_MOVING_RAD = 0.01  # The arm has started once a joint has moved this far.
_MAX_LAG_S = 0.15  # How far the arm may be ahead of or behind its schedule.
_ARRIVED_RAD = 0.003  # The tolerance at the goal.
_SETTLING_S = 0.25  # This long after the scheduled end, the wider start tolerance applies.
_SETTLING_LIMIT_S = 1.5  # This long after the scheduled end, the arm has failed to arrive.
_GLITCH_RAD_S = 1.5  # A reading this much faster than the trajectory is taken for a glitch.
_TIE_RAD = 0.007  # Points whose distances from the arm differ by less count as equally near.


class TrajectoryTracker:
    """Compares joint states with one trajectory.

    Controllers do not report when they start, so the schedule begins when the arm is first seen to
    move. From then on it runs at the speed slider's rate, and the arm must keep to it.
    """

    def __init__(
        self, trajectory: Trajectory, sent_s: float, names: Sequence[str], parameters: ArmParameters
    ) -> None:
        self.trajectory = trajectory
        self._names = names
        self._parameters = parameters
        self.stamp_s = sent_s
        # The trajectory time at which motion becomes measurable. None once the arm has reached it.
        self._motion_onset_s = _motion_onset_s(trajectory)
        self._overdue_s = 0.0  # The time since the arm should have arrived.
        self._schedule_s = 0.0  # The trajectory time at which the arm should be.
        self.progress_s = 0.0
        """The time of the trajectory's point at which the arm was last seen."""

    def follow(self, trajectory: Trajectory) -> None:
        """Switch to a trajectory that is identical to the present one up to now."""
        # Restart the schedule from the arm's progress, so that delays do not add up over splices.
        self._schedule_s = min(self._schedule_s, self.progress_s)
        if self._motion_onset_s is not None:
            self._motion_onset_s = _motion_onset_s(trajectory)
        self.trajectory, self._overdue_s = trajectory, 0.0

    def predicted_s(self, clock_s: float, speed_factor: float) -> float:
        """The trajectory time that the controller will be at when a command sent now arrives."""
        ahead_s = max(clock_s - self.stamp_s, 0.0) + self._parameters.command_latency_s
        return self.progress_s + ahead_s * speed_factor

    def advance(self, sample: JointSample, speed_factor: float) -> bool:
        """Process a sample. Return whether the arm has arrived, or raise ``TRACKING_ERROR``."""
        elapsed_s = sample.stamp_s - self.stamp_s
        if elapsed_s <= 0:
            return False
        self.stamp_s = sample.stamp_s
        self._schedule_s += elapsed_s * speed_factor
        if self._motion_onset_s is not None:
            self._match(sample, 0.0, self._schedule_s + 1.0)
            if self.progress_s < self._motion_onset_s:
                if self._schedule_s > self._motion_onset_s + _START_TIMEOUT_S * speed_factor:
                    raise _tracking_error("The arm did not start to move")
                return False
            self._schedule_s, self._motion_onset_s = self.progress_s, None
        self._match(sample, self._schedule_s, _MAX_LAG_S)
        if self._schedule_s < self.trajectory.duration_s:
            return False
        self._overdue_s += elapsed_s
        return self._has_settled(sample)

    def stop_after_straying(
        self, sample: JointSample, clock_s: float, speed_factor: float, braking_rad_s2: FloatArray
    ) -> Trajectory:
        """The braking trajectory after a ``TRACKING_ERROR``, never faster than the motion itself.

        It starts where the arm is, so that a blocked arm is not pushed further. If the measured
        speed is implausible, the reading may be a glitch, and the stop follows the planned path.
        """
        planned_rad_s = self.trajectory.velocities_rad_s
        measured_rad_s = sample.velocities_rad_s / speed_factor
        if (np.abs(measured_rad_s) > np.abs(planned_rad_s).max(axis=0) + _GLITCH_RAD_S).any():
            from_s = self.predicted_s(clock_s, speed_factor)
            return brake_along(self.trajectory, from_s, braking_rad_s2)
        commanded_rad_s = self.trajectory.at(self.progress_s)[1]
        velocities = np.clip(
            measured_rad_s, np.minimum(commanded_rad_s, 0), np.maximum(commanded_rad_s, 0)
        )
        return brake_straight(sample.joints_rad, velocities, braking_rad_s2)

    def stop_after_gap(
        self,
        sample: JointSample | None,
        clock_s: float,
        speed_factor: float,
        braking_rad_s2: FloatArray,
    ) -> Trajectory:
        """The braking trajectory for an arm that has not been tracked since ``stamp_s``."""
        if sample and sample.stamp_s > self.stamp_s:
            played_s, self.stamp_s = (sample.stamp_s - self.stamp_s) * speed_factor, sample.stamp_s
            try:
                self._match(sample, self.progress_s + played_s, played_s + _MAX_LAG_S)
            except EdgeVlaError:
                return self.stop_after_straying(sample, clock_s, speed_factor, braking_rad_s2)
        return brake_along(self.trajectory, self.predicted_s(clock_s, speed_factor), braking_rad_s2)

    def _match(self, sample: JointSample, expected_s: float, within_s: float) -> None:
        """Set the progress to the nearest trajectory point within a time window, or raise."""
        times_s = self.trajectory.times_s
        first = min(int(np.searchsorted(times_s, expected_s - within_s)), len(times_s) - 1)
        last = max(int(np.searchsorted(times_s, expected_s + within_s)), first)
        errors = self.trajectory.positions_rad[first : last + 1] - sample.joints_rad
        distances = np.pad(np.linalg.norm(errors, axis=1), 1, constant_values=np.inf)
        # A path that retraces itself has two nearest points. Choose the one nearest in time.
        thresholds = np.minimum(
            np.minimum(distances[:-2], distances[2:]), distances.min() + _TIE_RAD
        )
        local_minima = np.flatnonzero(distances[1:-1] <= thresholds)
        nearest = int(local_minima[np.abs(times_s[first + local_minima] - expected_s).argmin()])
        error = np.abs(errors[nearest])
        if error.max() > self._parameters.tracking_tolerance_rad:
            name = self._names[int(error.argmax())]
            raise _tracking_error(f"{name} is {error.max():.2f} rad from where it should be")
        self.progress_s = float(times_s[first + nearest])

    def _has_settled(self, sample: JointSample) -> bool:
        error = np.abs(self.trajectory.end_rad - sample.joints_rad)
        # Accept a larger error at rest, since an object that touches down early blocks the arm.
        is_late = self._overdue_s > _SETTLING_S and sample.is_at_rest
        if error.max() < (self._parameters.start_tolerance_rad if is_late else _ARRIVED_RAD):
            return True
        if self._overdue_s > _SETTLING_LIMIT_S:
            name = self._names[int(error.argmax())]
            raise _tracking_error(f"{name} ended {error.max():.2f} rad from its goal")
        return False


def _motion_onset_s(trajectory: Trajectory) -> float | None:
    has_moved = np.abs(trajectory.positions_rad - trajectory.start_rad).max(axis=1) > _MOVING_RAD
    return float(trajectory.times_s[has_moved.argmax()]) if has_moved.any() else None


def _tracking_error(problem: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.TRACKING_ERROR,
        f"{problem}. Check that nothing blocks the arm and that its controller is running.",
    )
