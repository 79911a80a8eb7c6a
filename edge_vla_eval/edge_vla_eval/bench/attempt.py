"""Carries out one benchmark trial on a running testbed, and scores it."""

import contextlib
import time
import uuid
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone

from edge_vla_agent.records.store import LAST
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_common.types.scene import Picture
from edge_vla_eval.bench.faults.injector import Injector, MisfireError
from edge_vla_eval.bench.faults.kinds import KINDS
from edge_vla_eval.bench.record import RunSettings, Score
from edge_vla_eval.bench.scoring import FaultOutcome, score, score_fault
from edge_vla_eval.bench.single_shot import SingleShot
from edge_vla_eval.bench.trials import Trial
from edge_vla_eval.harness.testbed import BREAKDOWN_CODES, Testbed
from edge_vla_eval.options import SINGLE_SHOT, Pace
from edge_vla_perception.visualization.annotation import annotate
from edge_vla_sim.evaluation.halting import HaltTimer
from edge_vla_sim.evaluation.record import TrialRecord
from edge_vla_sim.evaluation.verdict import HOME_TOLERANCE_RAD, Ending, Verdict, judge
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.conditions import Draw
from edge_vla_sim.worlds.tasks import FaultKind, SceneTask

_CRASH_DETECTION_S = 1.0  # A process's exit is noticed up to this long after its effects.
# After the fault is undone, check for this much simulated time that the stopped arm does not move
# again. The judge then waits 0.2 s more for the objects to rest.
_STANDSTILL_CHECK_S = 0.8
_RECORD_TIMEOUT_S = (
    10.0  # How long a restarted agent may take to store the interrupted goal's record.
)


@dataclass
class Attempt:
    """One trial on one testbed. `run` fills in the attributes.

    Attributes:
        draw: The world in which the trial ran.
        result: What the method under test reported.
        truth: What the simulator recorded, for a trial with no injected fault.
        verdict: The judge's verdict, for a trial with no injected fault.
        fault: What happened, for a trial with an injected fault.
        breakdown: Describes a crash or a hang, after which the testbed must be restarted.
        ends_stack: Whether the injected fault itself ends the stack.
        questions: The robot's questions that were answered.
        guessed: Whether the instruction was ambiguous and the arm moved without asking.
    """

    testbed: Testbed
    trial: Trial
    draw: Draw = field(init=False)
    result: InstructionResult = field(init=False)
    truth: TrialRecord | None = None
    verdict: Verdict | None = None
    fault: FaultOutcome | None = None
    setup_s: float = 0.0
    cycle_s: float | None = None
    breakdown: str = ""
    ends_stack: bool = False
    questions: list[str] = field(default_factory=list)
    guessed: bool = False
    _has_result: bool = False

    @property
    def task(self) -> SceneTask:
        """The trial's task. A drawn layout can add things that may be moved."""
        return self.draw.setup.scene.tasks[self.trial.task_index]

    def run(self, draw: Draw, settings: RunSettings, timeout_s: float) -> Score:
        """Set up the world, send the instruction, and score the outcome, even after a crash."""
        testbed, task, self.draw = self.testbed, self.trial.task, draw
        if task.inject:
            kind = KINDS[task.inject]
            self.fault = FaultOutcome(
                kind=task.inject, expected=kind.code, is_request=kind.is_request
            )
        started_at = time.monotonic()
        try:
            self.draw = self.trial.build(draw, settings.seed, testbed.robot.gripper, testbed.build)
            testbed.prepare(settings.pace)
            with testbed.watching(self.draw.setup.scene, self.task) as watcher:
                self.setup_s = time.monotonic() - started_at
                if self.fault:
                    self._run_with_fault(self.fault, watcher, settings.seed, timeout_s)
                else:
                    self._run_without_fault(watcher, settings.pace, timeout_s)
        except EdgeVlaError as symptom:
            if isinstance(symptom, InputError) and not self.setup_s:  # No layout is possible.
                raise
            error = self._root_cause(symptom)
            self.breakdown = error.message
            if not self._has_result:
                self.result = InstructionResult.of_error(task.instruction, error)
            if self.fault:
                self.fault.hang &= error.code is ErrorCode.TIMEOUT
        if self.fault:
            return score_fault(self.fault, self.result, self.breakdown)
        return score(task, self.result, self.verdict, self.breakdown, self.guessed)

    def pictures(self) -> dict[str, Picture]:
        """Annotated camera images from before and after the trial, as far as they are available."""
        pictures, nodes = {}, self.testbed.nodes
        # If the set-up did not finish, the first scene is still that of the previous trial.
        if self.setup_s and (first_scene := nodes.first_scene()):
            pictures["before"] = annotate(first_scene, self.result.steps)
        if not (self.breakdown or self.ends_stack):
            with contextlib.suppress(EdgeVlaError):
                last_scene, _ = self.testbed.supervise("The final observation", nodes.observe)
                pictures["after"] = annotate(last_scene)
        return pictures

    def _run_without_fault(self, watcher: TaskWatcher, pace: Pace, timeout_s: float) -> None:
        sent_at = time.monotonic()
        self.result = self.testbed.supervise("The goal", lambda: self._send(watcher), timeout_s)
        self._has_result = True
        if pace is not Pace.FAST:
            self.cycle_s = round(time.monotonic() - sent_at, 4)
        self.verdict = self.testbed.verdict(watcher)
        self.truth = watcher.record()
        if self.result.code in BREAKDOWN_CODES:
            raise EdgeVlaError(self.result.code, self.result.message)

    def _run_with_fault(
        self, outcome: FaultOutcome, watcher: TaskWatcher, seed: int, timeout_s: float
    ) -> None:
        """Fill in ``outcome`` step by step, so that it stays meaningful after a crash."""
        testbed = self.testbed
        with contextlib.ExitStack() as cleanup:
            timer = cleanup.enter_context(contextlib.closing(HaltTimer(testbed.robot)))
            injector = Injector(testbed, self.trial, watcher, timer, seed)
            cleanup.push(injector.after_verdict)
            started_at = datetime.now(timezone.utc)
            testbed.goals_sent += 1
            outcome.drawn, outcome.hang = injector.drawn, True  # Cleared once the goal has ended.
            self.result, ending = testbed.supervise(
                "The goal", lambda: _run_fault_script(injector, outcome), timeout_s
            )
            self._has_result, outcome.hang = True, self.result.code is ErrorCode.TIMEOUT
            testbed.supervise("The verdict", lambda: _judge_fault(injector, outcome, ending))
            self.ends_stack = injector.ends_stack
            if outcome.kind is FaultKind.AGENT_KILLED:
                outcome.is_unrecorded = not _await_record(testbed, started_at)

    def _send(self, watcher: TaskWatcher) -> InstructionResult:
        """Send the instruction, reply to each question, and then say the follow-ups."""
        task, is_single_shot = self.trial.task, self.trial.method == SINGLE_SHOT
        # A new conversation, so that the instruction is not taken as an answer to an old question.
        conversation_id = uuid.uuid4().hex

        def send(text: str) -> InstructionResult:
            if is_single_shot:
                return SingleShot(self.testbed.nodes, self.trial.scene.camera.view).execute(text)
            self.testbed.goals_sent += 1
            return self.testbed.client.execute(text, conversation_id=conversation_id)

        result = send(task.instruction)
        self.guessed = bool(task.answers) and watcher.record().arm_moved
        for answer in () if is_single_shot else task.answers:  # The baseline has no dialogue.
            if result.outcome is not Outcome.QUESTION:
                break
            self.questions.append(result.message)
            result = send(answer)
        for follow_up in task.follow_ups:
            if result.outcome is Outcome.DONE:
                result = send(follow_up)
        return result

    def _root_cause(self, symptom: EdgeVlaError) -> EdgeVlaError:
        """Return the error of a crashed process, if one is noticed shortly, or else ``symptom``."""
        try:
            self.testbed.stack.wait(_CRASH_DETECTION_S)
        except EdgeVlaError as cause:
            return cause
        return symptom


def _run_fault_script(
    injector: Injector, outcome: FaultOutcome
) -> tuple[InstructionResult, Ending]:
    """Run the fault's script. Return the goal's result, and the ending that the fault requires."""
    kind = KINDS[outcome.kind]
    try:
        ending = kind.script(injector) or kind.ending
        outcome.misfire = ""
    except MisfireError as error:
        outcome.misfire, ending = str(error), Ending.STANDING
    if not injector.has_goal:
        injector.send_goal()
    if not injector.timer.is_started:
        injector.override(real_time=False)
    return injector.goal.result(), ending


def _await_record(testbed: Testbed, since: datetime) -> bool:
    """Wait for the record of a goal that began after ``since``. Return False on a timeout."""
    store, deadline = testbed.records, time.monotonic() + _RECORD_TIMEOUT_S
    while time.monotonic() < deadline:
        if store.names() and store.find(LAST).log.started_at >= since:
            return True
        time.sleep(0.1)
    return False


def _judge_fault(injector: Injector, outcome: FaultOutcome, ending: Ending) -> None:
    """Undo the fault, check that a halted arm stays still, and record the verdict."""
    watcher = injector.watcher
    injector.override(real_time=False)
    injector.undo.close()
    injector.override(real_time=True)
    if ending in (Ending.HOLDING, Ending.STANDING, Ending.UNMOVED):
        until_s = watcher.now.time_s + _STANDSTILL_CHECK_S
        watcher.await_moment(lambda moment: moment.time_s >= until_s)
    record = replace(watcher.final_record(), collision_unavoidable=injector.collision_unavoidable)
    outcome.verdict = judge(injector.task, record, ending)
    outcome.is_done = judge(injector.task, record).success
    outcome.is_home = record.final_angle_rad <= HOME_TOLERANCE_RAD
    outcome.halt, outcome.held = injector.timer.halt(), injector.is_carried(record.moments[-1])
