"""The agent's main loop: observe, plan, take the steps, tidy up after a failure, and report."""

import time
import weakref
from collections.abc import Callable, Iterator

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.plan_run import SAFE_TO_CONTINUE, PlanRun
from edge_vla_agent.executive.robot_session import HeldObjectTracker, RobotSession
from edge_vla_agent.executive.step_executor import RETRYABLE, StepExecutor
from edge_vla_agent.executive.tally import Tally
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols import Robot
from edge_vla_agent.wording import (
    arm_report,
    describe_plan,
    quoted,
    whereabouts,
)
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Step, check_instruction
from edge_vla_common.types.result import (
    InstructionResult,
    Outcome,
    Phase,
    Progress,
    outcome_of,
)
from edge_vla_common.types.scene import Scene


class GoalRun:
    """Runs one goal, from its instruction to its result."""

    def __init__(
        self,
        goal: Goal,
        robot: Robot,
        held_object: HeldObjectTracker,
        parameters: AgentParameters,
        cancel: CancelToken,
        on_progress: Callable[[Progress], None],
        on_plan: Callable[[tuple[Step, ...], Scene], None],
        tally: Tally | None = None,
    ) -> None:
        self._goal = goal
        self._parameters = parameters
        self._started_at = time.monotonic()
        # A reference cycle would keep the last scene's images until a full garbage collection.
        run = weakref.proxy(self)
        self._session = RobotSession(
            robot, held_object, cancel, lambda: on_progress(run.progress), dry_run=goal.dry_run
        )
        self._executor = StepExecutor(self._session, parameters)
        tally = tally or Tally(goal.goal_id, parameters.tolerances)
        self._plan = PlanRun(
            goal.instruction, self._session, self._executor, tally, parameters.tolerances, on_plan
        )

    @property
    def progress(self) -> Progress:
        step_count = len(self._plan.steps)
        return Progress(
            phase=self._session.phase,
            step=min(len(self._plan.done) + 1, step_count),
            step_count=step_count,
            retries=len(self._executor.retry_causes),
            elapsed_s=time.monotonic() - self._started_at,
        )

    def execute(self) -> InstructionResult:
        """Run the goal to its end. An `EdgeVlaError` becomes the result."""
        try:
            check_instruction(self._goal.instruction)
            self._make_plan()
            if self._goal.dry_run:
                self._plan.check_first_step()
                return self._result(Outcome.PLANNED, ErrorCode.OK, describe_plan(self._plan.steps))
            self._prepare_to_move()
            question = self._plan.take_steps()
            self._plan.require_nothing_undone()
        except EdgeVlaError as error:
            message = " ".join([error.message, *self._recover_and_report(error)])
            outcome = outcome_of(error.code, moved=self._session.has_touched)
            return self._result(outcome, error.code, message)
        reports = [
            *self._plan.achievements(),
            *self._executor.remarks,
            *filter(None, [self._plan.remark]),
            *self._session.scene.warnings,
        ]
        if question:
            message = " ".join([*reports, question.message])
            return self._result(Outcome.QUESTION, question.code, message)
        return self._result(Outcome.DONE, ErrorCode.OK, " ".join(reports))

    def _make_plan(self) -> None:
        session, goal = self._session, self._goal
        session.observe()
        try:
            self._plan.plan(goal.conversation_id)
        except EdgeVlaError as error:
            if goal.dry_run or error.code is not ErrorCode.NOT_FOUND or session.arm.at_home:
                raise
            session.go_home_and_observe()  # The arm may be hiding the object.
            self._plan.plan(goal.conversation_id)

    def _prepare_to_move(self) -> None:
        """Make sure that the scene is recent, and that the arm does not hide any of it."""
        session, arm = self._session, self._session.arm
        # While holding an object, go home even if already there. Any motion makes the control node
        # refresh the grip state, which may be stale and may be the only evidence of success.
        if arm.holding or not arm.at_home:
            session.run(MotionPrimitive.HOME)
            session.observe()
        elif time.monotonic() - session.observed_at > self._parameters.max_scene_age_s:
            session.observe()

    def _recover_and_report(self, error: EdgeVlaError) -> Iterator[str]:
        """Put any held object down and go home, if that is safe. Yield status sentences."""
        session, executor = self._session, self._executor
        is_out_of_retries = executor.tries > max(self._parameters.max_retries, 1)
        if executor.step and is_out_of_retries and error.code in RETRYABLE:
            yield f"I gave up after {executor.tries} tries."
        yield from executor.remarks
        if session.has_touched and error.code in SAFE_TO_CONTINUE:
            try:
                yield from self._tidy_up()
            except EdgeVlaError as tidy_error:
                yield f"I could not finish tidying up: {tidy_error.message}"
        if executor.step and executor.is_release_unverified and session.is_scene_stale:
            yield f"I let go of {quoted(executor.step.object_name)}, but have not seen where it is."
        if self._plan.done and len(self._plan.done) == len(self._plan.steps):
            yield " ".join(["Only this much is done:", *self._plan.achievements()])
        elif len(self._plan.steps) > 1:
            yield f"{len(self._plan.done)} of {len(self._plan.steps)} steps are done."
        if session.has_touched or session.phase is Phase.HOMING:
            yield arm_report(session.arm)

    def _tidy_up(self) -> Iterator[str]:
        session = self._session
        if session.arm.holding:
            session.run(MotionPrimitive.PUT_BACK)
            yield "I put down what I held."
        if session.is_scene_stale or not session.arm.at_home:
            session.go_home_and_observe()
        if self._executor.step:
            yield whereabouts(self._executor.step, session.scene)

    def _result(self, outcome: Outcome, code: ErrorCode, message: str) -> InstructionResult:
        timings, retry_causes = self._session.timings, self._executor.retry_causes
        timings.total_s = time.monotonic() - self._started_at
        if retry_causes:
            message += f" Retries: {len(retry_causes)}, the first after this: {retry_causes[0]}"
        return InstructionResult(
            instruction=self._goal.instruction,
            outcome=outcome,
            code=code,
            message=message,
            steps=self._plan.steps,
            timings=timings,
            steps_done=len(self._plan.done),
            retries=len(retry_causes),
            goal_id=self._goal.goal_id,
        )
