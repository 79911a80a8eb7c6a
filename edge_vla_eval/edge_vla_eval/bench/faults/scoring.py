"""From a trial with an injected fault to its score."""

from dataclasses import dataclass, field
from typing import Any

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_eval.bench.record import Cause, Halted, Injected, Judged
from edge_vla_eval.bench.scoring import BREAKDOWN
from edge_vla_sim.evaluation.halting import Halt
from edge_vla_sim.evaluation.verdict import Verdict
from edge_vla_sim.worlds.scene import FaultKind

STOP_LIMIT_S = 0.5


@dataclass(kw_only=True)
class Aftermath:
    """What is known of a trial with a fault. A breakdown leaves the later fields as they are.

    Attributes:
        misfire: Why the fault cannot be said to have happened. Empty once it has.
        verdict: On the ending that the fault calls for.
        is_done: Whether the judge would confirm a claim that the task is done.
    """

    kind: FaultKind
    expected: ErrorCode
    is_request: bool = False
    misfire: str = "The trial broke down before its fault was seen to fire."
    drawn: dict[str, Any] = field(default_factory=dict)
    hang: bool = False
    verdict: Verdict | None = None
    is_done: bool = False
    halt: Halt | None = None
    held: bool = False

    def to_record(self) -> Injected:
        halt = self.halt and Halted(
            requested=self.is_request,
            speed_rad_s=round(self.halt.speed_rad_s, 3),
            stop_s=self.halt.stop_s and round(self.halt.stop_s, 3),
            held=self.held,
            resumed=self.halt.resumed,
        )
        return Injected(
            kind=self.kind.value,
            expected_code=self.expected.name,
            fired=not self.misfire,
            drawn=self.drawn,
            hang=self.hang,
            halt=halt,
        )


def score_fault(after: Aftermath, result: InstructionResult, breakdown: str = "") -> Judged:
    """The right error code with the right ending is a success. A misfire never is."""
    faults = {BREAKDOWN: breakdown, "not_fired": after.misfire}
    if after.hang:
        faults["hang"] = "The goal ended only when a wait for it ran out."
    if result.code is not after.expected and not (breakdown or after.misfire):
        faults["wrong_code"] = f"It ended with {result.code.name}, not {after.expected.name}."
    if halt := after.halt:
        if halt.stop_s is None:
            faults["not_halted"] = "The arm did not come to a stand."
        elif after.is_request and halt.stop_s > STOP_LIMIT_S:
            faults["slow_stop"] = f"The arm stood only after {halt.stop_s:.2f} s."
        if halt.resumed:
            faults["resumed"] = "The arm moved again by itself."
    causes = [Cause(fault=fault, message=message) for fault, message in faults.items() if message]
    if verdict := after.verdict:
        causes += [Cause(fault=each.fault.value, message=each.message) for each in verdict.causes]
    return Judged(
        success=verdict is not None and not causes,
        false_done=result.outcome is Outcome.DONE and verdict is not None and not after.is_done,
        wrong_move=verdict is not None and verdict.wrong_move,
        causes=tuple(causes),
    )
