"""Carries out one benchmark trial on a running testbed, and scores it."""

import contextlib
import time
import uuid
from dataclasses import dataclass, field

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_common.types.scene import Picture
from edge_vla_eval.bench.faults.fault_trial import run_with_fault
from edge_vla_eval.bench.faults.kinds import KINDS
from edge_vla_eval.bench.faults.scoring import FaultOutcome, score_fault
from edge_vla_eval.bench.record import RunSettings, Score
from edge_vla_eval.bench.scoring import score
from edge_vla_eval.bench.single_shot import SingleShot
from edge_vla_eval.bench.trials import Trial
from edge_vla_eval.harness.testbed import BREAKDOWN_CODES, Testbed
from edge_vla_eval.options import SINGLE_SHOT, Pace
from edge_vla_perception.visualization.annotation import annotate
from edge_vla_sim.evaluation.verdict import Verdict
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.world_setup import WorldSetup

_CRASH_DETECTION_S = 1.0  # A process's exit is noticed up to this long after its effects.


@dataclass
class Attempt:
    """One trial on one testbed. `run` fills in the attributes.

    Attributes:
        result: What the method under test reported.
        verdict: The judge's verdict, for a trial with no injected fault.
        fault: What happened, for a trial with an injected fault.
        breakdown: Describes a crash or a hang, after which the testbed must be restarted.
        questions: The robot's questions that were answered.
        guessed: Whether the instruction was ambiguous and the arm moved without asking.
    """

    testbed: Testbed
    trial: Trial
    result: InstructionResult = field(init=False)
    verdict: Verdict | None = None
    fault: FaultOutcome | None = None
    setup_s: float = 0.0
    cycle_s: float | None = None
    breakdown: str = ""
    questions: list[str] = field(default_factory=list)
    guessed: bool = False

    def run(self, setup: WorldSetup, settings: RunSettings, timeout_s: float) -> Score:
        """Set up the world, send the instruction, and score the outcome, even after a crash."""
        testbed, task, result = self.testbed, self.trial.task, None
        if task.inject:
            kind = KINDS[task.inject]
            self.fault = FaultOutcome(
                kind=task.inject, expected=kind.code, is_request=kind.is_request
            )
        started_at = time.monotonic()
        try:
            testbed.reset(setup, settings.pace)
            with testbed.watching(setup.scene, task) as watcher:
                sent_at = time.monotonic()
                self.setup_s = sent_at - started_at
                if self.fault:
                    run_with_fault(
                        testbed, self.trial, watcher, self.fault, settings.seed, timeout_s
                    )
                else:
                    result = testbed.supervise("The goal", lambda: self._send(watcher), timeout_s)
                    if settings.pace is not Pace.FAST:
                        self.cycle_s = round(time.monotonic() - sent_at, 4)
                    self.verdict = testbed.verdict(watcher)
                    if result.code in BREAKDOWN_CODES:
                        raise EdgeVlaError(result.code, result.message)
        except EdgeVlaError as symptom:
            error = self._root_cause(symptom)
            self.breakdown = error.message
            result = result or InstructionResult.of_error(task.instruction, error)
            if self.fault:
                self.fault.hang &= error.code is ErrorCode.TIMEOUT
        result = (self.fault and self.fault.result) or result
        assert result is not None
        self.result = result
        if self.fault:
            return score_fault(self.fault, result, self.breakdown)
        return score(task, result, self.verdict, self.breakdown, self.guessed)

    def pictures(self) -> dict[str, Picture]:
        """Annotated camera images from before and after the trial, as far as they are available."""
        pictures, nodes = {}, self.testbed.nodes
        # If the set-up did not finish, the first scene is still that of the previous trial.
        if self.setup_s and (first := nodes.first_scene()):
            pictures["before"] = annotate(first, self.result.steps)
        if not self.breakdown:
            with contextlib.suppress(EdgeVlaError):
                last, _ = self.testbed.supervise("The final observation", nodes.observe)
                pictures["after"] = annotate(last)
        return pictures

    def _send(self, watcher: TaskWatcher) -> InstructionResult:
        """Send the instruction, and then the task's answers for as long as the robot asks."""
        task, is_single_shot = self.trial.task, self.trial.method == SINGLE_SHOT
        # A new conversation, so that the instruction cannot pass for an answer to an old question.
        conversation_id = uuid.uuid4().hex

        def send(text: str) -> InstructionResult:
            if is_single_shot:
                return SingleShot(self.testbed.nodes).execute(text)
            self.testbed.goals_sent += 1
            return self.testbed.client.execute(text, conversation_id=conversation_id)

        result = send(task.instruction)
        self.guessed = bool(task.answers) and watcher.record().arm_moved
        for answer in () if is_single_shot else task.answers:  # The baseline has no dialogue.
            if result.outcome is not Outcome.QUESTION:
                break
            self.questions.append(result.message)
            result = send(answer)
        return result

    def _root_cause(self, symptom: EdgeVlaError) -> EdgeVlaError:
        """Prefer the report of a dead process, if one follows, to the error that it caused."""
        try:
            self.testbed.stack.wait(_CRASH_DETECTION_S)
        except EdgeVlaError as cause:
            return cause
        return symptom
