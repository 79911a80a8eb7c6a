"""Commands the gripper, and infers from the fingers' opening whether it holds anything."""

from collections.abc import Callable
from dataclasses import dataclass

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.embodiment import GripperDriver
from edge_vla_control.execution.joint_feed import JointFeed
from edge_vla_control.parameters import GripperParameters
from edge_vla_description.gripper import Gripper

SETTLING_M = 0.012
"""How much narrower a grip may become as the object settles between the fingers."""

_OPENING_TOLERANCE_M = 0.003  # The tolerance for being at a commanded opening.
_STALL_BAND_M = 0.0004  # Fingers whose opening changes by less than this are at rest.
_MAX_RESPONSE_S = 1.5  # The longest delay before the fingers react.
_SLIP_FRACTION = 0.6  # Below this fraction of the grip's width, the object may be lost.
_THIN_M = 0.02  # A narrower grip is tightened with the profile's squeeze command.


@dataclass(eq=False)
class GripperController:
    """Commands the gripper only on request, so restarting the node never drops a held object."""

    _gripper: Gripper
    _parameters: GripperParameters
    _driver: GripperDriver | None
    _feed: JointFeed
    # Called with each opening before it is commanded. It raises to forbid that opening.
    check_opening: Callable[[float], None] = lambda _: None
    _commanded_m: float | None = None
    _grip_m: float = 0.0  # The opening at which the fingers stalled on an object, or 0.

    @property
    def has_driver(self) -> bool:
        return self._driver is not None

    @property
    def empty_below_m(self) -> float:
        return self._parameters.empty_below_m

    def widest_m(self, opening_m: float) -> float:
        """The largest opening that the fingers will reach from this one without a new command."""
        return max(opening_m, self._commanded_m or 0.0)

    @property
    def squeezing(self) -> bool:
        return self._commanded_m == 0

    def is_grip_unknown(self, opening_m: float) -> bool:
        """Whether the fingers are partly open with no known command, so they may hold an object."""
        widest_m = self._gripper.max_opening_m - _OPENING_TOLERANCE_M
        return self._commanded_m is None and self.empty_below_m < opening_m < widest_m

    def is_holding(self, opening_m: float) -> bool:
        """Whether the fingers hold something. An unknown grip counts as holding."""
        slipped_m = min(_SLIP_FRACTION * self._grip_m, self._grip_m - SETTLING_M)
        gripping = self._grip_m > 0 and opening_m > max(self.empty_below_m, slipped_m)
        return gripping or self.is_grip_unknown(opening_m)

    def is_at_command(self, opening_m: float) -> bool:
        return (
            self._commanded_m is not None
            and abs(opening_m - self._commanded_m) < _OPENING_TOLERANCE_M
        )

    def travel_time_s(self, from_m: float, to_m: float) -> float:
        return abs(to_m - from_m) / self._parameters.speed_m_s

    def start_towards(self, opening_m: float) -> None:
        """Command an opening, and return at once."""
        assert self._driver is not None
        self.check_opening(opening_m)
        self._driver.send(self._gripper.command_for(opening_m))
        self._commanded_m, self._grip_m = opening_m, 0.0

    def open_to(self, opening_m: float, cancel: CancelToken) -> None:
        """Open the fingers, and wait until they arrive or something stops them."""
        before_m = self._feed.fresh().opening_m
        self.start_towards(opening_m)
        after_m = self._await_rest(opening_m, cancel)
        if not self.is_at_command(after_m) and abs(after_m - before_m) < _OPENING_TOLERANCE_M:
            self._commanded_m = None  # Jammed fingers may still hold their load.
            raise finger_tracking_error(after_m, opening_m)

    def grip(self, *, is_unbalanced: bool = False) -> float:
        """Close, and return the opening at which the fingers stall.

        It cannot be cancelled: the fingers close regardless, and what they hold must be known.
        A load that ``is_unbalanced`` is squeezed, since its weight may turn it in the fingers.
        """
        previous_grip_m = self._grip_m
        self.start_towards(0.0)
        self._grip_m = previous_grip_m  # Anything already held still counts as held while closing.
        opening_m = self._await_rest(0.0, CancelToken())
        self._grip_m = opening_m if opening_m > self.empty_below_m else 0.0
        is_loose = is_unbalanced or self._grip_m < _THIN_M
        if self._grip_m and is_loose and self._gripper.squeeze_command is not None:
            assert self._driver is not None
            self._driver.send(self._gripper.squeeze_command)
        return opening_m

    def _await_rest(self, goal_m: float, cancel: CancelToken) -> float:
        """Wait until the fingers reach a goal or stall, and return their opening."""
        assert self._driver is not None
        first = last_moved = sample = self._feed.fresh()
        start_s = max(first.stamp_s, self._feed.clock_s())
        timeout_s = 2 * (_MAX_RESPONSE_S + self.travel_time_s(0, self._gripper.max_opening_m))
        tolerance_m = _OPENING_TOLERANCE_M / 2 if goal_m else self.empty_below_m
        while abs(sample.opening_m - goal_m) > tolerance_m:
            cancel.raise_if_cancelled()
            self._driver.check()
            sample = self._feed.after(sample)
            if abs(sample.opening_m - last_moved.opening_m) > _STALL_BAND_M:
                last_moved = sample
            # Fingers that have not yet received the command are at rest, but have not stalled.
            responded = last_moved is not first or sample.stamp_s - start_s > _MAX_RESPONSE_S
            if (
                responded
                and sample.stamp_s - last_moved.stamp_s >= self._parameters.stall_time_s - 1e-6
            ):
                break
            if sample.stamp_s - start_s > timeout_s:
                raise finger_tracking_error(sample.opening_m, goal_m)
        return sample.opening_m


def finger_tracking_error(opening_m: float, wanted_m: float) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.DRIVER_FAILED,
        f"The fingers are {opening_m * 1000:.0f} mm apart instead of {wanted_m * 1000:.0f} mm. "
        "Check the gripper's driver, and the parameter gripper.speed_m_s.",
    )
