"""Keeps track of how far a step has turned its object, so that a retry turns only by the rest."""

from dataclasses import replace
from math import degrees, radians, remainder, tau

from edge_vla_agent.wording import quoted
from edge_vla_common.geometry.transforms import Transform, yaw_of
from edge_vla_common.scene_analysis.areas import moved_to
from edge_vla_common.scene_analysis.turning import OutlineMatch
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Entity

# The outline's own uncertainty adds up to 2 degrees to this, for a 3 cm cube.
_TOLERANCE_RAD = radians(3)
_TIPPED_M = 0.01  # A larger change in height means that the object lies on another side.


class TurnTracker:
    """One step's turn, measured from the object's outline.

    A symmetric outline fits several turns. The wrist's turn in the joint states chooses among them.
    """

    def __init__(self, step: Step, start: Entity) -> None:
        """``start`` is the object before the step first picks it."""
        self.is_done = False
        self._step, self._start, self._wanted_rad = step, start, step.turn_rad or 0.0
        self._name = quoted(step.object_name)
        self._turned_rad = 0.0  # Up to the latest grasp.
        self._expected_rad: float | None = None  # By the joint states. None before any release.
        self._was_dropped = False  # Whether it has left the hand other than by a placement.
        self._is_in_hand = False

    def follows(self, step: Step) -> bool:
        """Whether this is the step's turn. An equal step that comes after it is a further turn."""
        is_equal = replace(step, fallback_id="") == replace(self._step, fallback_id="")
        return step is self._step or (is_equal and not self.is_done)

    @property
    def remaining_rad(self) -> float:
        """The turn that is left, from the object's heading at the latest grasp."""
        return remainder(self._wanted_rad - self._turned_rad, tau)

    def note_pick(self, thing: Entity) -> None:
        """Measure the turn so far, before the object is picked."""
        self._was_dropped, self._is_in_hand = self._was_dropped or self._is_in_hand, False
        if self._expected_rad is not None:
            self._turned_rad = OutlineMatch(self._start, thing).turn_rad(self._expected_rad)

    def note_grasp(self) -> None:
        """From here on, the object counts as dropped unless a release is noted."""
        self._expected_rad, self._is_in_hand = self._turned_rad, True

    def note_release(self, grasp: Transform, release: Transform, *, is_drop: bool) -> None:
        """Add the wrist's turn between the tool's poses at the grasp and at the release."""
        self._expected_rad = self._turned_rad + yaw_of(release[:3, :3] @ grasp[:3, :3].T)
        self._was_dropped, self._is_in_hand = self._was_dropped or is_drop, False

    def flaw(self, thing: Entity) -> str | None:
        """None if the object is turned as asked, or else a clause that says why not."""
        if self._expected_rad is None:
            return f"{self._name} is not turned" if self._wanted_rad else None
        turned_rad = OutlineMatch(self._start, thing).turn_rad(self._expected_rad)
        error_rad = abs(remainder(turned_rad - self._wanted_rad, tau))
        if error_rad > _TOLERANCE_RAD:
            return f"{self._name} is {degrees(error_rad):.0f} degrees off its heading"
        return self.lasting_flaw(thing)

    def lasting_flaw(self, thing: Entity) -> str | None:
        """A flaw that another try could not mend, if there is one."""
        if self._expected_rad is None:
            return None
        match = OutlineMatch(self._start, thing)
        if not match.is_same_shape and abs(thing.height_m - self._start.height_m) > _TIPPED_M:
            return f"{self._name} has tipped over"
        as_asked = moved_to(self._start, self._start.center_m[:2], self._wanted_rad)
        can_show = OutlineMatch(self._start, as_asked).shows_turn(self._wanted_rad)
        was_dropped = self._was_dropped or self._is_in_hand
        if was_dropped and self._wanted_rad and not (can_show and match.shows_heading):
            return f"I dropped {self._name}, and its outline does not show how far it has turned"
        return None

    def remark(self, thing: Entity) -> str:
        """What the camera could not confirm about a turn that has no `flaw`, if anything."""
        if not self._wanted_rad:
            return ""
        if not OutlineMatch(self._start, thing).shows_turn(self._wanted_rad):
            return (
                f"The outline of {self._name} does not show that turn, so I confirmed it from the "
                "wrist's joint states."
            )
        if self._was_dropped or self._is_in_hand:
            return (
                f"I dropped {self._name}, so only its outline shows the turn. If it looks the same "
                "from several sides, check which way it faces."
            )
        return ""
