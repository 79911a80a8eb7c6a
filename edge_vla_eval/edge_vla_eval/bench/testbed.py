"""One running stack, in which trial after trial is set up, attempted and judged."""

import contextlib
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from edge_vla_agent.client import Client
from edge_vla_bringup.domain import private_domain
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_common.types.scene import Picture
from edge_vla_description.profile import RobotProfile
from edge_vla_eval.bench.choices import SINGLE_SHOT, Pace
from edge_vla_eval.bench.faults.course import FaultyCourse
from edge_vla_eval.bench.faults.injector import Injector
from edge_vla_eval.bench.faults.kinds import KINDS
from edge_vla_eval.bench.faults.scoring import Aftermath
from edge_vla_eval.bench.link import Link, open_link
from edge_vla_eval.bench.record import Settings
from edge_vla_eval.bench.single_shot import SingleShot
from edge_vla_eval.bench.trials import Trial
from edge_vla_perception.visualization.annotation import annotate
from edge_vla_sim.client import SimulatorClient
from edge_vla_sim.commands import Overrides
from edge_vla_sim.evaluation.halting import HaltTimer
from edge_vla_sim.evaluation.verdict import Verdict
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.world_setup import WorldSetup

ValueT = TypeVar("ValueT")

_CHECK_PERIOD_S = 0.1
_CHORE_S = 180.0
_LAST_WORDS_S = 1.0
# A goal that ends with one of these was let down by a process, and the next would be too.
BREAKDOWNS = {
    ErrorCode.INTERNAL_ERROR,
    ErrorCode.STOPPED,
    ErrorCode.BUSY,
    ErrorCode.NOT_READY,
    ErrorCode.TIMEOUT,
    ErrorCode.STALE_CAMERA,
    ErrorCode.STALE_JOINT_STATES,
}


@dataclass
class Attempt:
    """How a trial went. After a ``breakdown`` the testbed cannot be used again."""

    result: InstructionResult = field(init=False)
    verdict: Verdict | None = None
    setup_s: float = 0.0
    cycle_s: float | None = None
    breakdown: str = ""
    questions: list[str] = field(default_factory=list)
    guessed: bool = False
    aftermath: Aftermath | None = None


@dataclass(kw_only=True)
class Testbed:
    """Get it from `start_testbed`."""

    stack: PortableStack
    client: Client
    link: Link
    simulator: SimulatorClient
    robot: RobotProfile
    startup_s: float
    goals_sent: int = 0

    def attempt(
        self, trial: Trial, setup: WorldSetup, settings: Settings, timeout_s: float
    ) -> Attempt:
        """A crash or a hang ends the attempt, and is told in it."""
        attempt, started_at = Attempt(), time.monotonic()
        result, pace = None, settings.pace
        if fault := trial.task.inject:
            kind = KINDS[fault]
            attempt.aftermath = Aftermath(
                kind=fault, expected=kind.code, is_request=kind.is_request
            )
        try:
            with contextlib.ExitStack() as watching:
                self.supervise("The set-up", lambda: self.set_up(setup, pace))
                watcher = TaskWatcher(setup.scene, trial.task, self.robot)
                watching.push(watcher)
                self.supervise("The judge's start", watcher.__enter__)
                sent_at = time.monotonic()
                attempt.setup_s = sent_at - started_at
                if after := attempt.aftermath:
                    course = FaultyCourse(self._injector(trial, settings, watcher, watching), after)
                    after.hang = True  # Until the goal has ended.
                    result = self.supervise("The goal", course.run, timeout_s)
                    self.supervise("The verdict", course.conclude)
                else:
                    result = self.supervise(
                        "The goal", lambda: self._converse(trial, watcher, attempt), timeout_s
                    )
                    if pace is Pace.FAST:  # Or time would crawl while the judge waits for rest.
                        hold = partial(self.simulator.override, Overrides(real_time=True))
                        self.supervise("The verdict", hold)
                    else:
                        attempt.cycle_s = time.monotonic() - sent_at
                    attempt.verdict = self.supervise("The verdict", watcher.verdict)
            # After a fault, the stack has been seen to be ready again.
            if result.code in BREAKDOWNS and not attempt.aftermath:
                raise EdgeVlaError(result.code, result.message)
        except EdgeVlaError as symptom:
            error = self._cause_of(symptom)
            attempt.breakdown = error.message
            if after := attempt.aftermath:
                after.hang &= error.code is ErrorCode.TIMEOUT
            result = result or InstructionResult.of_error(trial.task.instruction, error)
        attempt.result = result
        return attempt

    def pictures(self, attempt: Attempt) -> dict[str, Picture]:
        """What the stack saw and chose, and how it left the table, as far as it can show them."""
        pictures = {}
        # Until the set-up has ended, the scene is still that of the trial before.
        if attempt.setup_s and (first := self.link.first_scene()):
            pictures["before"] = annotate(first, attempt.result.steps)
        if not attempt.breakdown:
            with contextlib.suppress(EdgeVlaError):
                last, _ = self.supervise("The last look", self.link.look)
                pictures["after"] = annotate(last)
        return pictures

    def set_up(self, setup: WorldSetup, pace: Pace) -> None:
        """Lay the table, and have the stack forget the one before."""
        self.simulator.reset(setup)
        self.link.empty_hand()
        self.link.forget_scene()  # First, or perception could refill reasoning's caches unasked.
        if pace is not Pace.FAST:
            self.link.forget_impressions()
        if pace is Pace.IDLE:
            try:
                self.link.look()
            except EdgeVlaError as error:
                if error.code in BREAKDOWNS:
                    raise
                return  # Perception refuses this table, and will tell the goal the same.
            self.link.await_preparation()

    def _converse(self, trial: Trial, watcher: TaskWatcher, attempt: Attempt) -> InstructionResult:
        """Send the instruction, and then the task's answers for as long as the stack asks."""
        # In a conversation of its own, it cannot be taken for the answer to an earlier question.
        conversation_id = uuid.uuid4().hex

        def send(text: str) -> InstructionResult:
            if trial.method == SINGLE_SHOT:
                return SingleShot(self.link).execute(text)
            self.goals_sent += 1
            return self.client.execute(text, conversation_id=conversation_id)

        result = send(trial.task.instruction)
        attempt.guessed = bool(trial.task.answers) and watcher.record().arm_moved
        # The single-shot pipeline holds no conversation.
        for answer in () if trial.method == SINGLE_SHOT else trial.task.answers:
            if result.outcome is not Outcome.QUESTION:
                break
            attempt.questions.append(result.message)
            result = send(answer)
        return result

    def _injector(
        self, trial: Trial, settings: Settings, watcher: TaskWatcher, cleanup: contextlib.ExitStack
    ) -> Injector:
        self.goals_sent += 1
        return Injector(
            task=trial.task,
            stack=self.stack,
            client=self.client,
            link=self.link,
            simulator=self.simulator,
            watcher=watcher,
            timer=cleanup.enter_context(contextlib.closing(HaltTimer(self.robot))),
            random=trial.fault_random(settings.seed),
            turn=settings.seed + trial.repeat - 1,
        )

    def supervise(
        self, what: str, work: Callable[[], ValueT], timeout_s: float = _CHORE_S
    ) -> ValueT:
        """Do blocking work, but abandon it as soon as the stack dies or the time is up."""
        outcome: Future[ValueT] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        deadline = time.monotonic() + timeout_s
        while not wait([outcome], _CHECK_PERIOD_S).done:
            self.stack.check()
            if time.monotonic() > deadline:
                raise EdgeVlaError(ErrorCode.TIMEOUT, f"{what} took over {timeout_s:g} s.")
        return outcome.result()

    def _cause_of(self, symptom: EdgeVlaError) -> EdgeVlaError:
        """The death of a process is noticed a moment after its effects, and explains more."""
        try:
            self.stack.wait(_LAST_WORDS_S)
        except EdgeVlaError as cause:
            return cause
        return symptom


@contextlib.contextmanager
def start_testbed(
    options: StackOptions, robot: RobotProfile, log_dir: Path, state_dir: Path = Path("state")
) -> Iterator[Testbed]:
    started_at = time.monotonic()
    with private_domain(), PortableStack(options, log_dir, state_dir=state_dir) as stack:
        startup_s = time.monotonic() - started_at
        with Client() as client, open_link(robot.base_frame) as link, SimulatorClient() as sim:
            try:
                yield Testbed(
                    stack=stack,
                    client=client,
                    link=link,
                    simulator=sim,
                    robot=robot,
                    startup_s=startup_s,
                )
            finally:
                link.cancel.cancel()
