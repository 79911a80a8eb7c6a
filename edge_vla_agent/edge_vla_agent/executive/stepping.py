"""Doing one step: act, look again, and retry within a budget."""

import numpy as np

from edge_vla_agent.executive import verification
from edge_vla_agent.executive.wording import quoted
from edge_vla_agent.executive.workcell import Workcell
from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.stacking import is_lifted_with_care
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import TARGET_RELATIONS, Step, Task
from edge_vla_common.types.result import Phase
from edge_vla_common.types.scene import Scene

RETRYABLE = frozenset(
    {ErrorCode.EMPTY_GRASP, ErrorCode.OBJECT_DROPPED, ErrorCode.NO_PATH, ErrorCode.NOT_VERIFIED}
)
"""A fresh look and another try may cure these."""


class DisturbanceError(EdgeVlaError):
    """The arm moved something that it should not have. Trying again would not undo that."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.NOT_VERIFIED, message)


class Stepper:
    """Carries out steps until the sensors show them done.

    Attributes:
        step: The latest that was begun.
        tries: How often that was tried.
        setbacks: The message of each failure that led to another try.
        has_let_go: The latest try got as far as releasing its object.
    """

    def __init__(self, cell: Workcell, parameters: AgentParameters) -> None:
        self.step: Step | None = None
        self.tries = 0
        self.setbacks: list[str] = []
        self.has_let_go = False
        self._cell, self._max_retries = cell, parameters.max_retries
        self._tolerances = parameters.tolerances

    def is_in_place(self, step: Step) -> bool:
        """Whether the latest look shows a ``PLACE`` step done."""
        return (
            step.task is Task.PLACE
            and not self._cell.holds(step)
            and not verification.placement_flaw(step, self._cell.scene, self._tolerances)
        )

    def carry_out(self, step: Step) -> None:
        attempt = {Task.PLACE: self._place, Task.PICK: self._pick, Task.POINT: self._point}
        self.step, self.tries = step, 0
        while True:
            self.tries += 1
            try:
                if self.tries > 1:
                    self.start_over(step)
                self.has_let_go = False
                attempt[step.task](step)
                return
            except EdgeVlaError as error:
                curable = error.code in RETRYABLE and not isinstance(error, DisturbanceError)
                if not curable or self.tries > self._max_retries:
                    raise
                self.setbacks.append(error.message)

    def start_over(self, step: Step) -> None:
        """After a failure, get a clear look."""
        before = self._cell.scene
        self._cell.go_home_and_look()
        # What follows starts from the new look, and would take any damage for granted.
        if self._cell.touched:
            self._require_undisturbed(step, before)

    def _place(self, step: Step) -> None:
        cell = self._cell
        if self.is_in_place(step):
            return
        was_held = cell.holds(step)
        self._pick(step)
        before = cell.scene
        if not was_held and is_lifted_with_care(step, before):
            # Only what it leaves behind tells how tall it is, and so where to let go of it.
            cell.go_home_and_look()
        release = cell.run(MotionPrimitive.PLACE, step).planned_tool_to_base
        self.has_let_go = True
        cell.go_home_and_look(Phase.VERIFYING)
        self._require_undisturbed(step, before)
        self._require_placed(step)

        thing = cell.scene.entity(step.object_id)
        was = before.find(step.object_id)
        if was and verification.is_perched(step, was, cell.scene, self._tolerances):
            raise DisturbanceError(
                f"{quoted(step.object_name)} has not gone down into {quoted(step.target_name)}. "
                "Check the table."
            )
        if release is not None and (
            np.linalg.norm(thing.center_m[:2] - release[:2, 3]) > self._tolerances.displacement_m
        ):
            # It is not where it was let go, so it may still be rolling.
            cell.look(Phase.VERIFYING)
            self._require_placed(step)
            shift_m = verification.displacement_m(thing, cell.scene.entity(step.object_id))
            if shift_m > self._tolerances.edge_margin_m:
                raise EdgeVlaError(
                    ErrorCode.NOT_VERIFIED, f"{quoted(step.object_name)} has not come to rest."
                )
        self.has_let_go = False

    def _require_undisturbed(self, step: Step, before: Scene) -> None:
        moved = verification.disturbed(step, before, self._cell.scene, self._tolerances)
        if bystander := next(moved, None):
            raise DisturbanceError(
                f"While moving {quoted(step.object_name)} I pushed the thing at pixel "
                f"{list(bystander.pixel)}. Check the table."
            )

    def _require_placed(self, step: Step) -> None:
        if flaw := verification.placement_flaw(step, self._cell.scene, self._tolerances):
            raise EdgeVlaError(ErrorCode.NOT_VERIFIED, f"I looked again, and {flaw}.")

    def _pick(self, step: Step) -> None:
        cell = self._cell
        if cell.holds(step):
            return
        cell.empty_hand()
        self._require_in_view(step)
        if step.relation in TARGET_RELATIONS and cell.scene.find(step.target_id) is None:
            raise _lost(step.target_name)
        cell.hand.remember(cell.scene.entity(step.object_id))
        cell.run(MotionPrimitive.PICK, step)
        if not cell.holds(step):
            raise EdgeVlaError(
                ErrorCode.EMPTY_GRASP, f"The hand does not hold {quoted(step.object_name)}."
            )

    def _point(self, step: Step) -> None:
        cell = self._cell
        cell.empty_hand()
        self._require_in_view(step)
        arm = cell.run(MotionPrimitive.POINT, step).arm
        if not verification.is_pointing_at(arm, cell.scene.entity(step.object_id)):
            raise EdgeVlaError(
                ErrorCode.NOT_VERIFIED, f"The hand is not over {quoted(step.object_name)}."
            )

    def _require_in_view(self, step: Step) -> None:
        entity = self._cell.scene.find(step.object_id)
        if entity is None or entity.visible_fraction == 0:
            raise _lost(step.object_name)


def _lost(name: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.ENTITY_LOST, f"I can no longer see {quoted(name)}.")
