"""The agent's loop: observe, ground, take a step, look again, and revise the steps that remain."""

import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace

from edge_vla_agent.executive import uncovering, verification
from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.hand import HandMemory
from edge_vla_agent.executive.robot import Robot
from edge_vla_agent.executive.stepping import RETRYABLE, DisturbanceError, Stepper
from edge_vla_agent.executive.wording import (
    achievement,
    describe_plan,
    destination,
    quoted,
    whereabouts,
)
from edge_vla_agent.executive.workcell import Workcell
from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import TARGET_RELATIONS, Relation, Step, Task, check_instruction
from edge_vla_common.types.result import InstructionResult, Outcome, Progress, outcome_of
from edge_vla_common.types.scene import Scene

MAX_STEPS_TAKEN = 48
"""A table that keeps changing must not keep the arm busy for ever."""

# Moving other things may cure these.
_IN_THE_WAY = {ErrorCode.NOT_GRASPABLE, ErrorCode.NO_ROOM}
# After these the arm is known to be sound, so it may set its load down and go home. After any other
# error, a stop above all, it stays as it is.
_ARM_IS_SOUND = (
    RETRYABLE
    | _IN_THE_WAY
    | {ErrorCode.OUT_OF_REACH, ErrorCode.ENTITY_LOST, ErrorCode.RULE_VIOLATED}
)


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
        self._parameters = parameters
        self._on_plan = on_plan
        self._started_at = time.monotonic()
        run = weakref.proxy(self)  # A cycle would keep the last look until a full collection.
        self._cell = Workcell(
            robot, hand, cancel, lambda: on_progress(run.progress), dry_run=goal.dry_run
        )
        self._stepper = Stepper(self._cell, parameters)
        self._done: list[Step] = []
        self._to_do: list[Step] = []
        # Members of a set that could not be done, each with the reason.
        self._passed_over: list[tuple[Step, EdgeVlaError]] = []
        # The steps that must still hold at the end, each with the look that showed it done.
        self._standing: list[tuple[Step, Scene]] = []

    @property
    def progress(self) -> Progress:
        step_count = len(self._steps)
        return Progress(
            phase=self._cell.phase,
            step=min(len(self._done) + 1, step_count),
            step_count=step_count,
            retries=len(self._stepper.setbacks),
            elapsed_s=time.monotonic() - self._started_at,
        )

    @property
    def _steps(self) -> tuple[Step, ...]:
        steps = (*self._done, *(step for step, _ in self._passed_over), *self._to_do)
        return tuple(replace(step, resume_id="") for step in steps)

    def execute(self) -> InstructionResult:
        """Run the goal to its end. An `EdgeVlaError` becomes the result."""
        try:
            check_instruction(self._goal.instruction)
            self._make_plan()
            if self._goal.dry_run:
                return self._rehearse()
            self._refresh_view()
            while self._to_do:
                self._advance()
            self._require_nothing_undone()
        except EdgeVlaError as error:
            message = " ".join([error.message, *self._tidy_up_after(error)])
            outcome = outcome_of(error.code, moved=self._cell.touched)
            return self._result(outcome, error.code, message)
        reports = [*self._achievements(), *self._cell.scene.warnings]
        return self._result(Outcome.DONE, ErrorCode.OK, " ".join(reports))

    def _make_plan(self) -> None:
        cell, goal = self._cell, self._goal
        cell.look()
        try:
            steps = cell.ground(goal.instruction, goal.conversation_id)
        except EdgeVlaError as error:
            if goal.dry_run or error.code is not ErrorCode.NOT_FOUND or cell.arm.at_home:
                raise
            cell.go_home_and_look()  # The arm may hide it.
            steps = cell.ground(goal.instruction, goal.conversation_id)
        if not steps:
            raise EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, "I found nothing to do in that.")
        self._to_do = list(steps)
        self._on_plan(steps, cell.scene)

    def _rehearse(self) -> InstructionResult:
        # Only the first step: the later ones start from a table that does not exist yet.
        cell, first = self._cell, self._to_do[0]
        if first.task is not Task.PICK or not cell.holds(first):
            lifts = [] if self._stepper.is_in_place(first) else self._lifts_off_object(first)
            lifts = self._checked_lifts(first, lifts)
            if lifts and not cell.holds(first):
                cell.run(MotionPrimitive.PICK, lifts[0])
            self._to_do[:0] = lifts
        return self._result(Outcome.PLANNED, ErrorCode.OK, describe_plan(self._steps))

    def _refresh_view(self) -> None:
        """Before touching anything, have a recent look that the arm does not obstruct."""
        cell, arm = self._cell, self._cell.arm
        # A grip can be a goal's only evidence, so control must answer for it now. The last state
        # that it sent may be old.
        if arm.holding or not arm.at_home:
            cell.run(MotionPrimitive.HOME)
            cell.look()
        elif time.monotonic() - cell.observed_at > self._parameters.max_scene_age_s:
            cell.look()

    def _advance(self) -> None:
        """Take the next step, and learn what remains after it."""
        step = self._to_do[0]
        self._take_or_pass_over()
        if step.resume_id:
            try:
                self._revise(step)
            except EdgeVlaError as error:
                if error.code is ErrorCode.NOT_FOUND:
                    self._return_to_passed_over(error.message)
                raise
        if not (self._to_do and self._to_do[0].batch == step.batch):
            self._return_to_passed_over()

    def _revise(self, step: Step) -> None:
        cell = self._cell
        self._stepper.step = None
        if cell.is_view_stale and self._to_do:
            cell.go_home_and_look()
        self._to_do = list(cell.ground(self._goal.instruction, step.resume_id))
        if self._to_do:
            self._on_plan(tuple(self._to_do), cell.scene)

    def _take_or_pass_over(self) -> None:
        """One member of a set that cannot be done does not keep the others from their places."""
        step, count = self._to_do[0], len(self._to_do)
        try:
            self._take_next()
        except EdgeVlaError as error:
            is_sound = error.code in _ARM_IS_SOUND and not isinstance(error, DisturbanceError)
            if not (step.batch and is_sound):
                raise
            if self._cell.is_view_stale:
                self._stepper.start_over(self._stepper.step or step)
            self._cell.empty_hand()
            self._to_do = self._to_do[len(self._to_do) - count + 1 :]
            self._passed_over.append((step, error))

    def _return_to_passed_over(self, other_trouble: str = "") -> None:
        """At the end of a set, try them again for as long as moving others may have helped."""
        progressed = bool(self._done)
        while progressed:
            count = len(self._done)
            for entry in [each for each in self._passed_over if each[1].code in _IN_THE_WAY]:
                self._passed_over.remove(entry)
                self._to_do.insert(0, entry[0])
                self._take_or_pass_over()
            progressed = len(self._done) > count
        if self._passed_over:
            self._stepper.step = None
            reasons = [
                f"{quoted(step.object_name)} is not {destination(step)}: {error.message}"
                for step, error in self._passed_over
            ]
            code = self._passed_over[0][1].code
            raise EdgeVlaError(code, " ".join([*reasons, other_trouble]).strip())

    def _take_next(self) -> None:
        """Do the first step that is left, after lifting away whatever prevents it."""
        step = self._to_do[0]
        displaced: list[Step] = []
        if not self._stepper.is_in_place(step) and self._lifts_off_object(step):
            self._cell.empty_hand()
        while not self._stepper.is_in_place(step) and (lifts := self._lifts_off_object(step)):
            displaced += self._lift(self._checked_lifts(step, lifts)[0])
        while True:
            try:
                self._carry_out(step)
                break
            except EdgeVlaError as error:
                if not (lifts := self._lifts_off_target(step, error, self._cell.scene)):
                    raise
            self._lift(self._checked_lifts(step, lifts)[0])
        # What an earlier step put on a thing goes along with it.
        for earlier in reversed(displaced if step.task is Task.PLACE else []):
            if all(each.object_id != earlier.object_id for each in self._to_do):
                self._to_do.insert(0, earlier)
                self._take_next()

    def _lifts_off_object(self, step: Step) -> list[Step]:
        return [] if self._cell.holds(step) else uncovering.on_the_object(step, self._cell.scene)

    def _lifts_off_target(self, step: Step, error: EdgeVlaError, scene: Scene) -> list[Step]:
        if error.code is not ErrorCode.NO_ROOM:
            return []
        placed = [s.object_id for s, _ in self._standing if s.relation is not Relation.ASIDE]
        return uncovering.on_the_target(step, scene, placed)

    def _checked_lifts(self, step: Step, lifts: list[Step]) -> list[Step]:
        """These and any off the target, if control could then take the step. Nothing moves."""
        skill = MotionPrimitive.PLACE if self._cell.holds(step) else MotionPrimitive.PICK
        scene = uncovering.once_lifted(lifts, self._cell.scene)
        if step.relation in TARGET_RELATIONS and scene.find(step.target_id) is None:
            step = replace(step, task=Task.PICK)  # Its target is one of the things on top of it.
        try:
            self._cell.imagine(
                MotionPrimitive.POINT if step.task is Task.POINT else skill, step, scene
            )
        except EdgeVlaError as error:
            if not (more := self._lifts_off_target(step, error, scene)):
                raise
            return self._checked_lifts(step, lifts + more)
        return lifts

    def _lift(self, lift: Step) -> list[Step]:
        """Set a thing aside, and return the earlier step that this undoes, if there is one."""
        undone = [step for step, _ in self._standing if step.object_id == lift.object_id]
        known = (s.object_name for s in self._steps if s.object_id == lift.object_id)
        self._to_do.insert(0, replace(lift, object_name=next(known, lift.object_name)))
        self._carry_out(self._to_do[0])
        return [step for step in undone if step.relation is not Relation.ASIDE]

    def _carry_out(self, step: Step) -> None:
        if len(self._done) >= MAX_STEPS_TAKEN:
            raise DisturbanceError(
                f"The table is still not as asked after {MAX_STEPS_TAKEN} steps."
            )
        self._stepper.carry_out(step)
        self._done.append(self._to_do.pop(0))
        if step.task is not Task.POINT:
            # Moving a thing on purpose ends what earlier steps asked of it, and of what it bears.
            self._standing = [
                (earlier, look)
                for earlier, look in self._standing
                if not _supersedes(step, earlier, look)
            ]
        if step.task is Task.PLACE:
            self._standing.append((step, self._cell.scene))

    def _achievements(self) -> list[str]:
        """A sentence for each step whose object no later step moved again."""
        sentences = []
        for index, step in enumerate(self._done):
            later = (each for each in self._done[index + 1 :] if each.task is not Task.POINT)
            if all(each.object_id != step.object_id for each in later):
                sentences.append(achievement(step))
        return list(dict.fromkeys(sentences))

    def _require_nothing_undone(self) -> None:
        """Doing it again could spoil a later step, or break the order that was asked for."""
        self._stepper.tries = 0
        for step, look in self._standing:
            if verification.is_undone(step, look, self._cell.scene, self._parameters.tolerances):
                self._stepper.step = step
                self._done.remove(step)
                self._to_do.append(step)
                raise EdgeVlaError(
                    ErrorCode.NOT_VERIFIED,
                    f"{quoted(step.object_name)} is no longer {destination(step)}.",
                )

    def _tidy_up_after(self, error: EdgeVlaError) -> Iterator[str]:
        """Leave the table safe if the arm may move, and tell the state that it is in."""
        cell, stepper = self._cell, self._stepper
        has_run_out = stepper.tries > max(self._parameters.max_retries, 1)
        if stepper.step and has_run_out and error.code in RETRYABLE:
            yield f"I gave up after {stepper.tries} tries."
        if cell.touched and error.code in _ARM_IS_SOUND:
            try:
                yield from self._tidy_up()
            except EdgeVlaError as second:
                yield f"I could not finish tidying up: {second.message}"
        if stepper.step and stepper.has_let_go and cell.is_view_stale:
            yield f"I let go of {quoted(stepper.step.object_name)}, but have not seen where it is."
        if self._done and len(self._done) == len(self._steps):
            yield " ".join(["Only this much is done:", *self._achievements()])
        elif len(self._steps) > 1:
            yield f"{len(self._done)} of {len(self._steps)} steps are done."
        if cell.touched:
            yield "The arm is home." if cell.arm.at_home else "The arm is not home."
            if cell.arm.holding:
                yield "The hand still holds its load."

    def _tidy_up(self) -> Iterator[str]:
        cell = self._cell
        if cell.arm.holding:
            cell.run(MotionPrimitive.PUT_BACK)
            yield "I put down what I held."
        if cell.is_view_stale or not cell.arm.at_home:
            cell.go_home_and_look()
        if self._stepper.step:
            yield whereabouts(self._stepper.step, cell.scene)

    def _result(self, outcome: Outcome, code: ErrorCode, message: str) -> InstructionResult:
        timings, setbacks = self._cell.timings, self._stepper.setbacks
        timings.total_s = time.monotonic() - self._started_at
        if setbacks:
            message += f" Retries: {len(setbacks)}, the first after this: {setbacks[0]}"
        return InstructionResult(
            instruction=self._goal.instruction,
            outcome=outcome,
            code=code,
            message=message,
            steps=self._steps,
            timings=timings,
            steps_done=len(self._done),
            retries=len(setbacks),
            goal_id=self._goal.goal_id,
        )


def _supersedes(step: Step, earlier: Step, look: Scene) -> bool:
    if earlier.relation not in TARGET_RELATIONS:
        return step.object_id == earlier.object_id
    target = look.entity(earlier.target_id)
    return step.object_id in (earlier.object_id, target.id, target.support_id)
