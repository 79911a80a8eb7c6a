"""The agent's loop: observe, ground, act, look again, and retry within a budget."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from edge_vla_agent import verification
from edge_vla_agent.goal import Goal
from edge_vla_agent.hand import HandMemory
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.robot import Robot
from edge_vla_agent.wording import describe_plan, destination, quoted, whereabouts
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.plan import Step, Task, check_instruction
from edge_vla_common.result import InstructionResult, Outcome, Phase, Progress, Timings, outcome_of
from edge_vla_common.scene import Scene
from edge_vla_common.skills import Skill, SkillRequest, SkillResult, SkillStage

# A fresh look and another try may cure these.
_RETRYABLE = {
    ErrorCode.EMPTY_GRASP,
    ErrorCode.OBJECT_DROPPED,
    ErrorCode.NO_PATH,
    ErrorCode.NOT_VERIFIED,
}
# After these the arm is known to be sound, so it may set its load down and go home. After any other
# error, a stop above all, it stays as it is.
_ARM_IS_SOUND = _RETRYABLE | {
    ErrorCode.OUT_OF_REACH,
    ErrorCode.NOT_GRASPABLE,
    ErrorCode.NO_ROOM,
    ErrorCode.ENTITY_LOST,
}
_PHASES = {
    Skill.PICK: Phase.PICKING,
    Skill.PLACE: Phase.PLACING,
    Skill.PUT_BACK: Phase.PLACING,
    Skill.POINT: Phase.POINTING,
    Skill.HOME: Phase.HOMING,
}


class DisturbanceError(EdgeVlaError):
    """The arm moved something that it should not have. Trying again would not undo that."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.NOT_VERIFIED, message)


class GoalRun:
    """One goal, from its instruction to its result."""

    def __init__(
        self,
        goal: Goal,
        robot: Robot,
        hand: HandMemory,
        parameters: AgentParameters,
        cancel: CancelToken,
        on_progress: Callable[[Progress], None],
        on_plan: Callable[[tuple[Step, ...], Scene], None],
    ) -> None:
        self._goal = goal
        self._robot = robot
        self._hand = hand
        self._parameters = parameters
        self._cancel = cancel
        self._on_progress = on_progress
        self._on_plan = on_plan
        self._started_at = self._observed_at = time.monotonic()
        self._timings = Timings()
        self._phase = Phase.OBSERVING
        self._scene: Scene
        self._step: Step | None = None
        self._steps: tuple[Step, ...] = ()
        self._steps_done = 0
        self._setbacks: list[str] = []
        self._tries = 0
        self._touched = False
        self._is_view_stale = self._is_unchecked = False
        # The steps that must still hold at the end, each with the look that showed it done.
        self._standing: list[tuple[Step, Scene]] = []

    @property
    def progress(self) -> Progress:
        return Progress(
            phase=self._phase,
            step=min(self._steps_done + 1, len(self._steps)),
            step_count=len(self._steps),
            retries=len(self._setbacks),
            elapsed_s=time.monotonic() - self._started_at,
        )

    def execute(self) -> InstructionResult:
        """Run the goal to its end. An `EdgeVlaError` becomes the result."""
        try:
            check_instruction(self._goal.instruction)
            self._make_plan()
            if self._goal.dry_run:
                return self._rehearse()
            self._refresh_view()
            reports = []
            for step in self._steps:
                reports.append(self._carry_out(step))
                self._steps_done += 1
            self._require_nothing_undone()
        except EdgeVlaError as error:
            message = " ".join([error.message, *self._tidy_up_after(error)])
            return self._result(outcome_of(error.code, moved=self._touched), error.code, message)
        return self._result(Outcome.DONE, ErrorCode.OK, " ".join([*reports, *self._scene.warnings]))

    def _make_plan(self) -> None:
        self._look()
        try:
            self._ground()
        except EdgeVlaError as error:
            arm_may_hide_it = error.code is ErrorCode.NOT_FOUND and not self._at_home()
            if self._goal.dry_run or not arm_may_hide_it:
                raise
            self._go_home_and_look()
            self._ground()
        self._on_plan(self._steps, self._scene)

    def _ground(self) -> None:
        scene = self._hand.add_held_entity(self._scene, self._robot.arm_state())
        with self._during(Phase.GROUNDING, "reasoning_s"):
            self._steps = self._robot.ground(
                self._goal.instruction, scene, self._goal.conversation_id, self._cancel
            ).steps
        if not self._steps:
            raise EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, "I found nothing to do in that.")

    def _rehearse(self) -> InstructionResult:
        # Only the first step: the later ones start from a table that does not exist yet.
        first = self._steps[0]
        if first.task is Task.POINT:
            self._run(Skill.POINT, first)
        elif not self._holds(first):
            self._run(Skill.PICK, first)
        elif first.task is Task.PLACE:
            self._run(Skill.PLACE, first)
        return self._result(Outcome.PLANNED, ErrorCode.OK, describe_plan(self._steps))

    def _refresh_view(self) -> None:
        """Before touching anything, have a recent look that the arm does not obstruct."""
        arm = self._robot.arm_state()
        # A grip can be a goal's only evidence, so control must answer for it now. The last state
        # that it sent may be old.
        if arm.holding or not arm.at_home:
            self._run(Skill.HOME)
            self._look()
        elif time.monotonic() - self._observed_at > self._parameters.max_scene_age_s:
            self._look()

    def _carry_out(self, step: Step) -> str:
        """Do one step, with retries, and say what the sensors then showed."""
        attempt = {Task.PLACE: self._place, Task.PICK: self._pick, Task.POINT: self._point}
        self._step, self._tries = step, 0
        while True:
            self._tries += 1
            try:
                if self._tries > 1:
                    self._start_over(step)
                report = attempt[step.task](step)
                self._note_done(step)
                return report
            except EdgeVlaError as error:
                curable = error.code in _RETRYABLE and not isinstance(error, DisturbanceError)
                if not curable or self._tries > self._parameters.max_retries:
                    raise
                self._setbacks.append(error.message)

    def _start_over(self, step: Step) -> None:
        before = self._scene
        self._go_home_and_look()
        # The next try starts from the new look, and would take any damage for granted.
        if self._touched:
            self._require_undisturbed(step, before)

    def _note_done(self, step: Step) -> None:
        if step.task is not Task.POINT:
            # Moving a thing on purpose ends what earlier steps asked of it, and of what it bears.
            self._standing = [
                (earlier, look)
                for earlier, look in self._standing
                if step.object_id not in (earlier.object_id, earlier.target_id)
                and look.entity(earlier.target_id).support_id != step.object_id
            ]
        if step.task is Task.PLACE:
            self._standing.append((step, self._scene))

    def _require_nothing_undone(self) -> None:
        """Doing it again could spoil a later step, or break the order that was asked for."""
        self._tries = 0
        for step, look in self._standing:
            if verification.is_undone(step, look, self._scene, self._parameters.tolerances):
                self._step, self._steps_done = step, self._steps_done - 1
                raise EdgeVlaError(
                    ErrorCode.NOT_VERIFIED,
                    f"{quoted(step.object_name)} is no longer {destination(step)}.",
                )

    def _place(self, step: Step) -> str:
        tolerances = self._parameters.tolerances
        state = f"{quoted(step.object_name)} is {destination(step)}."
        if not self._holds(step) and not verification.placement_flaw(step, self._scene, tolerances):
            return state
        self._pick(step)
        before = self._scene
        release = self._run(Skill.PLACE, step).planned_tool_to_base
        self._is_unchecked = True
        self._go_home_and_look(Phase.VERIFYING)
        self._require_undisturbed(step, before)
        self._require_placed(step)

        thing = self._scene.entity(step.object_id)
        if release is not None and (
            np.linalg.norm(thing.center_m[:2] - release[:2, 3]) > tolerances.displacement_m
        ):
            # It is not where it was let go, so it may still be rolling.
            self._look(Phase.VERIFYING)
            self._require_placed(step)
            shift_m = verification.displacement_m(thing, self._scene.entity(step.object_id))
            if shift_m > tolerances.edge_margin_m:
                raise EdgeVlaError(
                    ErrorCode.NOT_VERIFIED, f"{quoted(step.object_name)} has not come to rest."
                )
        return state

    def _require_undisturbed(self, step: Step, before: Scene) -> None:
        moved = verification.disturbed(step, before, self._scene, self._parameters.tolerances)
        if bystander := next(moved, None):
            raise DisturbanceError(
                f"While moving {quoted(step.object_name)} I pushed the thing at pixel "
                f"{list(bystander.pixel)}. Check the table."
            )

    def _require_placed(self, step: Step) -> None:
        if flaw := verification.placement_flaw(step, self._scene, self._parameters.tolerances):
            raise EdgeVlaError(ErrorCode.NOT_VERIFIED, f"I looked again, and {flaw}.")

    def _pick(self, step: Step) -> str:
        if not self._holds(step):
            if self._robot.arm_state().holding:
                self._run(Skill.PUT_BACK)
                self._go_home_and_look()
            self._require_in_view(step.object_id, step.object_name)
            if step.task is Task.PLACE and self._scene.find(step.target_id) is None:
                raise _lost(step.target_name)
            self._hand.remember(self._scene.entity(step.object_id))
            self._run(Skill.PICK, step)
            if not self._holds(step):
                raise EdgeVlaError(
                    ErrorCode.EMPTY_GRASP, f"The hand does not hold {quoted(step.object_name)}."
                )
        return f"I am holding {quoted(step.object_name)}."

    def _point(self, step: Step) -> str:
        if self._robot.arm_state().holding:
            self._run(Skill.PUT_BACK)
            self._go_home_and_look()
        self._require_in_view(step.object_id, step.object_name)
        arm = self._run(Skill.POINT, step).arm
        if not verification.is_pointing_at(arm, self._scene.entity(step.object_id)):
            raise EdgeVlaError(
                ErrorCode.NOT_VERIFIED, f"The hand is not over {quoted(step.object_name)}."
            )
        return f"I am pointing at {quoted(step.object_name)}."

    def _require_in_view(self, entity_id: int, name: str) -> None:
        entity = self._scene.find(entity_id)
        if entity is None or entity.visible_fraction == 0:
            raise _lost(name)

    def _tidy_up_after(self, error: EdgeVlaError) -> Iterator[str]:
        """Leave the table safe if the arm may move, and tell the state that it is in."""
        if self._tries > max(self._parameters.max_retries, 1) and error.code in _RETRYABLE:
            yield f"I gave up after {self._tries} tries."
        if self._touched and error.code in _ARM_IS_SOUND:
            try:
                yield from self._tidy_up()
            except EdgeVlaError as second:
                yield f"I could not finish tidying up: {second.message}"
        if self._step and self._is_unchecked:
            yield f"I let go of {quoted(self._step.object_name)}, but have not seen where it is."
        if len(self._steps) > 1:
            yield f"{self._steps_done} of {len(self._steps)} steps are done."
        if self._touched:
            yield "The arm is home." if self._at_home() else "The arm is not home."
            if self._robot.arm_state().holding:
                yield "The hand still holds its load."

    def _tidy_up(self) -> Iterator[str]:
        if self._robot.arm_state().holding:
            self._run(Skill.PUT_BACK)
            yield "I put down what I held."
        if self._is_view_stale or not self._at_home():
            self._go_home_and_look()
        if self._step:
            yield whereabouts(self._step, self._scene)

    def _at_home(self) -> bool:
        return self._robot.arm_state().at_home

    def _holds(self, step: Step) -> bool:
        arm = self._robot.arm_state()
        return arm.holding and arm.held_id == step.object_id

    def _go_home_and_look(self, phase: Phase = Phase.OBSERVING) -> None:
        if not self._at_home():
            self._run(Skill.HOME)
        self._look(phase)

    def _look(self, phase: Phase = Phase.OBSERVING) -> None:
        with self._during(phase, "verification_s" if phase is Phase.VERIFYING else "perception_s"):
            self._scene = self._robot.observe(self._cancel)
        self._observed_at = time.monotonic()
        self._is_view_stale = self._is_unchecked = False

    def _run(self, skill: Skill, step: Step | None = None) -> SkillResult:
        def follow(stage: SkillStage) -> None:
            phase = Phase.CONFIRMING if stage is SkillStage.CONFIRMING else _PHASES[skill]
            if phase is not self._phase:
                self._enter(phase)

        dry_run = self._goal.dry_run
        # A step's pick is always followed by its place, and that by the way home.
        continues = step is not None and step.task is Task.PLACE
        request = SkillRequest(
            skill=skill, scene=self._scene, step=step, dry_run=dry_run, continues=continues
        )
        touches = not dry_run and skill is not Skill.HOME
        self._is_view_stale |= touches
        try:
            with self._during(_PHASES[skill], "motion_s"):
                result = self._robot.run(request, self._cancel, follow)
        except EdgeVlaError as error:
            # Control refuses before it moves.
            self._touched |= touches and outcome_of(error.code) is not Outcome.REFUSED
            raise
        self._touched |= touches
        self._timings.planning_s += result.planning_s
        self._timings.motion_s = max(0.0, self._timings.motion_s - result.planning_s)
        return result

    @contextmanager
    def _during(self, phase: Phase, timing: str) -> Iterator[None]:
        self._cancel.raise_if_cancelled()
        self._enter(phase)
        started_at = time.monotonic()
        try:
            yield
        finally:
            spent_s = getattr(self._timings, timing) + time.monotonic() - started_at
            setattr(self._timings, timing, spent_s)

    def _enter(self, phase: Phase) -> None:
        self._phase = phase
        self._on_progress(self.progress)

    def _result(self, outcome: Outcome, code: ErrorCode, message: str) -> InstructionResult:
        self._timings.total_s = time.monotonic() - self._started_at
        if self._setbacks:
            message += f" Retries: {len(self._setbacks)}, the first after this: {self._setbacks[0]}"
        return InstructionResult(
            instruction=self._goal.instruction,
            outcome=outcome,
            code=code,
            message=message,
            steps=self._steps,
            timings=self._timings,
            steps_done=self._steps_done,
            retries=len(self._setbacks),
            goal_id=self._goal.goal_id,
        )


def _lost(name: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.ENTITY_LOST, f"I can no longer see {quoted(name)}.")
