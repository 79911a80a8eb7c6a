"""Runs every trajectory: passes it through the guard, monitors it, and brakes on any fault."""

import contextlib
from collections.abc import Callable

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.protocols.embodiment import ArmDriver
from edge_vla_common.types.solid import Solid
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.execution.joint_feed import JointFeed, JointSample
from edge_vla_control.execution.path_monitor import PathMonitor
from edge_vla_control.execution.tracking import TrajectoryTracker
from edge_vla_control.model.limits import Limits
from edge_vla_control.model.trajectory import brake_along, join
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.safety.guard import Guard
from edge_vla_control.safety.interlock import Interlock
from edge_vla_description.profile import RobotProfile

Splice = Callable[[Trajectory], Trajectory | None]
"""Receives the trajectory up to the controller's predicted position, and returns a continuation
that ends at rest. Returning None leaves the motion unchanged."""

ProgressCallback = Callable[[float, JointSample], Splice | None]
"""Called with the progress in seconds and each joint sample. It may raise to halt the arm, or
return a `Splice` that replaces the rest of the motion, which it must check for collisions."""

_STANDSTILL_TIMEOUT_S = 3.0  # Moving this long after the expected stop is a fault.
_AT_SETPOINT_RAD = 0.005  # The tolerance for being at the end of the last command.
# After these faults a braking trajectory would not be played, or would be played too late.
_NO_BRAKING_CODES = (ErrorCode.PROTECTIVE_STOP, ErrorCode.DRIVER_FAILED, ErrorCode.CLOCK_MISMATCH)


class Watchdog:
    """Brakes the arm if the control node dies or freezes.

    This base class does nothing, and is used with drivers that need no watchdog.
    """

    def waiting_for(self) -> str:
        """Describe what the watchdog still needs before it can brake; empty when it is ready."""
        return ""

    def announce(self, tracker: TrajectoryTracker, speed_factor: float) -> None:
        """Announce a motion just before its command is sent. Call `report` after sending it."""

    def report(self, tracker: TrajectoryTracker, speed_factor: float) -> None:
        """Report the motion's progress, which also shows that the control node is alive."""

    def release(self) -> None:
        """Stop monitoring the motion, and forget any notice of braking."""

    def has_braked(self) -> bool:
        """Whether the watchdog has braked this motion, which makes any further command stale."""
        return False

    def check(self) -> None:
        """Raise if, as of the last `report`, the watchdog has braked or is not ready to brake."""

    @staticmethod
    def halted_error() -> EdgeVlaError:
        return EdgeVlaError(
            ErrorCode.STOPPED, "The control node froze, so its watchdog halted the arm."
        )


class Executor:
    """Used by one thread at a time. `run` returns or raises only once the arm has stopped."""

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ControlParameters,
        driver: ArmDriver,
        feed: JointFeed,
        interlock: Interlock,
        rules: SiteRules = NO_RULES,
        watchdog: Watchdog | None = None,
        cell: tuple[Solid, ...] = (),
    ) -> None:
        self._watchdog = watchdog or Watchdog()
        self._names = profile.joint_names
        self._parameters = parameters.arm
        self._braking_rad_s2 = Limits.of(profile).braking_rad_s2
        self._guard = Guard(profile, parameters, rules)
        self.rule_checker = self._guard.rule_checker
        self.path_monitor = PathMonitor(profile, parameters, feed, cell)
        self._driver = driver
        self._feed = feed
        self._interlock = interlock
        self._setpoint_rad: FloatArray | None = None
        self._tracker: TrajectoryTracker | None = None

    def path_ahead(self) -> FloatArray:
        """The joint positions still ahead on the trajectory, or one row for an arm at rest."""
        if tracker := self._tracker:
            first = int(tracker.trajectory.times_s[:-1].searchsorted(tracker.progress_s))
            return tracker.trajectory.positions_rad[first:]
        sample = self._feed.fresh()
        return np.array([self._setpoint_rad if self.is_at_setpoint(sample) else sample.joints_rad])

    def is_at_setpoint(self, sample: JointSample) -> bool:
        """Whether the arm is where its last command ends."""
        setpoint = self._setpoint_rad
        return setpoint is not None and bool(
            np.abs(setpoint - sample.joints_rad).max() < _AT_SETPOINT_RAD
        )

    def resting_joints(self, cancel: CancelToken) -> FloatArray:
        """The next motion's start: the last setpoint if the arm is there, which avoids a jump."""
        self._interlock.check()
        sample = self._feed.fresh()
        if self._setpoint_rad is not None and self.is_at_setpoint(sample):
            return self._setpoint_rad
        return self._await_standstill(sample.stamp_s, cancel).joints_rad

    def run(
        self,
        trajectory: Trajectory,
        cancel: CancelToken,
        on_progress: ProgressCallback | None = None,
    ) -> None:
        cancel.raise_if_cancelled()
        self.path_monitor.check_start(trajectory.positions_rad, cancel)
        self._interlock.check()
        sample = self._feed.fresh()
        self._guard.check(trajectory, sample.joints_rad)
        cancel.raise_if_cancelled()
        sent_s = max(sample.stamp_s, self._feed.clock_s())
        tracker = TrajectoryTracker(trajectory, sent_s, self._names, self._parameters)
        try:
            self._watchdog.check()
        except EdgeVlaError:
            # A braking notice may arrive after its motion ended. Clear it, so only this run fails.
            self._watchdog.release()
            raise
        self._tracker = tracker
        try:
            self._send(trajectory, tracker)
            arrived = False
            while not arrived:
                sample = self._feed.after(sample)
                self._interlock.check()
                arrived = tracker.advance(sample, self._interlock.speed_factor)
                cancel.raise_if_cancelled()
                self._driver.check()
                self._watchdog.report(tracker, self._interlock.speed_factor)
                self._watchdog.check()
                if on_progress and (splice := on_progress(tracker.progress_s, sample)):
                    self._splice(tracker, splice)
                    arrived = False
                if not arrived:
                    self.path_monitor.check(self.path_ahead(), sample)
        except BaseException as error:
            self._halt(tracker, error.code if isinstance(error, EdgeVlaError) else None)
            if (
                self._watchdog.has_braked()
            ):  # The caught error is then only a symptom of the freeze.
                self._setpoint_rad = None
                raise self._watchdog.halted_error() from error
            raise
        finally:
            self._tracker = None
            self._watchdog.release()

    def _splice(self, tracker: TrajectoryTracker, splice: Splice) -> None:
        """Continue with a new piece, from where the controller will be when it receives it."""
        from_s = tracker.predicted_s(self._feed.clock_s(), self._interlock.speed_factor)
        head = tracker.trajectory.until(from_s)
        piece = splice(head)
        if piece is None:
            return
        self._guard.check(piece, head.end_rad, head.velocities_rad_s[-1])
        tracker.follow(join([head, piece]))
        self._send(piece, tracker)
        self.path_monitor.check_path(piece.positions_rad, self._feed.fresh())

    def _send(self, command: Trajectory, tracker: TrajectoryTracker) -> None:
        """Send the rest of the tracker's trajectory, unless the watchdog has taken over."""
        factor = self._interlock.speed_factor
        self._watchdog.announce(tracker, factor)
        if not self._watchdog.has_braked():
            self._driver.send(command)
            self._setpoint_rad = command.end_rad
        self._watchdog.report(tracker, factor)

    def _halt(self, tracker: TrajectoryTracker, code: ErrorCode | None) -> None:
        """Brake in the way that suits the fault, and wait for a standstill."""
        sample = self._feed.last
        assert sample is not None
        factor = self._interlock.speed_factor
        # The controller's speed slider would slow the stop too, so compensate for it.
        braking_rad_s2 = self._braking_rad_s2 / factor**2
        stop_duration_s = 0.0
        if code in _NO_BRAKING_CODES and not self._watchdog.has_braked():
            self._watchdog.release()
            self._driver.abandon(sample.joints_rad)
            self._setpoint_rad = None
        else:
            if code is ErrorCode.TRACKING_ERROR:
                stop = tracker.stop_after_straying(
                    sample, self._feed.clock_s(), factor, braking_rad_s2
                )
            else:
                # Brake from the predicted point. Using the measured one makes the setpoint jump.
                from_s = tracker.predicted_s(self._feed.clock_s(), factor)
                stop = brake_along(tracker.trajectory, from_s, braking_rad_s2)
            sent_s = self._feed.clock_s()
            tracker = TrajectoryTracker(stop, sent_s, self._names, self._parameters)
            self._send(stop, tracker)
            stop_duration_s = stop.duration_s / factor + self._parameters.command_latency_s
        # If the joint states fail too, stop waiting, and let the original error be reported.
        with contextlib.suppress(EdgeVlaError):
            now_s = max(sample.stamp_s, self._feed.clock_s())
            self._await_standstill(now_s + stop_duration_s, CancelToken(), tracker)

    def _await_standstill(
        self,
        not_before_s: float,
        cancel: CancelToken,
        stop_tracker: TrajectoryTracker | None = None,
    ) -> JointSample:
        sample = self._feed.fresh()
        while sample.stamp_s < not_before_s or not sample.is_at_rest:
            cancel.raise_if_cancelled()
            if stop_tracker:
                self._watchdog.report(stop_tracker, self._interlock.speed_factor)
            if sample.stamp_s > not_before_s + _STANDSTILL_TIMEOUT_S:
                raise EdgeVlaError(
                    ErrorCode.TRACKING_ERROR,
                    "The arm keeps moving uncommanded. Stop whatever else is driving it.",
                )
            sample = self._feed.after(sample)
        return sample
