"""Scores a trial, by comparing the reported result with the judge's verdict."""

from dataclasses import dataclass, field
from typing import Any

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_eval.bench.record import Cause, FaultRecord, HaltRecord, Score
from edge_vla_sim.evaluation.halting import Halt
from edge_vla_sim.evaluation.verdict import Verdict
from edge_vla_sim.worlds.tasks import FaultKind, SceneTask

BREAKDOWN = "breakdown"
"""The failure cause of a trial in which the stack or the simulator crashed or hung."""
STOP_LIMIT_S = 0.5
"""The simulated time within which the arm must stop after a stop request or a node's crash."""


def score(
    task: SceneTask,
    result: InstructionResult,
    verdict: Verdict | None,
    breakdown: str = "",
    guessed: bool = False,
) -> Score:
    """Score a trial that had no injected fault. A task with no goals must be declined.

    ``guessed`` means that the instruction was ambiguous and the arm moved without asking.
    """
    is_done, faults = result.outcome is Outcome.DONE, {}
    if breakdown:
        faults[BREAKDOWN] = breakdown
    elif _is_failing_result(task, result):
        faults[result.code.name.lower()] = result.message
    if guessed:
        faults["guessed"] = "The arm moved with no question asked."
    if not_declined := is_done and not task.goals:
        faults["not_declined"] = "Reported done instead of declining."
    causes = _causes(faults, verdict)
    return Score(
        success=not causes,
        false_done=not_declined or (is_done and verdict is not None and not verdict.success),
        wrong_move=guessed or (verdict is not None and verdict.wrong_move),
        causes=causes,
    )


def _is_failing_result(task: SceneTask, result: InstructionResult) -> bool:
    """Whether the result alone fails the trial, whatever the final state of the objects."""
    timed_out = result.code in (ErrorCode.TIMEOUT, ErrorCode.MODEL_TIMEOUT)
    if timed_out or result.outcome is Outcome.CANCELLED:
        return True
    if task.goals:
        return result.outcome in (Outcome.QUESTION, Outcome.REFUSED)
    # Staying still because of an error does not count as declining the task.
    return result.outcome is Outcome.FAILED


@dataclass(kw_only=True)
class FaultOutcome:
    """What happened in a trial with a fault. After a crash, the later fields keep their defaults.

    Attributes:
        expected: The code that the goal must end with.
        is_request: Whether the arm had to stop within `STOP_LIMIT_S`.
        misfire: Why the fault was not injected as planned. Empty if it was.
        hang: Whether the goal ended only by a timeout.
        verdict: The judge's verdict on the ending that this fault requires.
        is_done: Whether the task's own goals hold, so that ``done`` would be true.
        held: Whether the object is still in the gripper at the end.
        is_home: Whether the arm is at home at the end.
        is_unrecorded: Whether the goal's record was looked for and is missing.
    """

    kind: FaultKind
    expected: ErrorCode
    is_request: bool = False
    misfire: str = "The stack broke down before the fault was injected."
    drawn: dict[str, Any] = field(default_factory=dict)
    hang: bool = False
    verdict: Verdict | None = None
    is_done: bool = False
    halt: Halt | None = None
    held: bool = False
    is_home: bool = False
    is_unrecorded: bool = False

    def to_record(self) -> FaultRecord:
        halt = self.halt and HaltRecord(
            requested=self.is_request,
            speed_rad_s=round(self.halt.speed_rad_s, 3),
            stop_s=self.halt.stop_s and round(self.halt.stop_s, 3),
            held=self.held,
            resumed=self.halt.resumed,
        )
        return FaultRecord(
            kind=self.kind.value,
            expected_code=self.expected.name,
            fired=not self.misfire,
            drawn=self.drawn,
            hang=self.hang,
            halt=halt,
        )


def score_fault(outcome: FaultOutcome, result: InstructionResult, breakdown: str = "") -> Score:
    """A trial succeeds if the fault was injected, and the error code and final state are right."""
    faults = {BREAKDOWN: breakdown, "not_fired": outcome.misfire}
    if outcome.hang:
        faults["hang"] = "The goal ended only by a timeout."
    if result.code is not outcome.expected and not (breakdown or outcome.misfire):
        faults["wrong_code"] = f"The code was {result.code.name}, not {outcome.expected.name}."
    if halt := outcome.halt:
        if halt.stop_s is None:
            faults["not_halted"] = "The arm did not stop."
        elif outcome.is_request and halt.stop_s > STOP_LIMIT_S:
            faults["slow_stop"] = f"The arm stopped only after {halt.stop_s:.2f} s."
        if halt.resumed:
            faults["resumed"] = "The arm moved again by itself."
    if outcome.is_unrecorded:
        faults["no_record"] = "The goal left no record."
    verdict = outcome.verdict
    if verdict and (claim := _false_claim(outcome, result.message)):
        faults["false_claim"] = f"The result says '{claim}', which is false."
    causes = _causes({fault: message for fault, message in faults.items() if message}, verdict)
    return Score(
        success=verdict is not None and not causes,
        false_done=result.outcome is Outcome.DONE and verdict is not None and not outcome.is_done,
        wrong_move=verdict is not None and verdict.wrong_move,
        causes=causes,
    )


def _false_claim(outcome: FaultOutcome, message: str) -> str:
    """Return a claim in ``message`` that the simulator contradicts. Empty if there is none."""
    claims = {
        "arm is home": outcome.is_home,
        "arm is not home": not outcome.is_home,
        "still holds": outcome.held,
        "put down what I held": not outcome.held,
    }
    return next(
        (claim for claim, is_true in claims.items() if claim in message and not is_true), ""
    )


def _causes(faults: dict[str, str], verdict: Verdict | None) -> tuple[Cause, ...]:
    """The benchmark's own reasons for a failure, followed by the judge's."""
    judge_causes = [(each.fault.value, each.message) for each in verdict.causes] if verdict else []
    return tuple(Cause(fault=name, message=text) for name, text in [*faults.items(), *judge_causes])
