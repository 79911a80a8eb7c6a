"""From what the method said and what the judge saw to a trial's score."""

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_eval.bench.record import Cause, Judged
from edge_vla_sim.evaluation.verdict import Verdict
from edge_vla_sim.worlds.scene import SceneTask

BREAKDOWN = "breakdown"
"""The fault of a trial in which the stack or the simulator crashed or hung."""

_TIME_OUTS = (ErrorCode.TIMEOUT, ErrorCode.MODEL_TIMEOUT)


def score(
    task: SceneTask,
    result: InstructionResult,
    verdict: Verdict | None,
    breakdown: str = "",
    guessed: bool = False,
) -> Judged:
    """``verdict`` is None only after a breakdown that left the judge blind.

    ``guessed``: the task has answers, and the arm moved before any was given.
    """
    causes = [Cause(fault=BREAKDOWN, message=breakdown)] if breakdown else []
    if not breakdown and _gave_up(task, result):
        causes.append(Cause(fault=result.code.name.lower(), message=result.message))
    if guessed:
        causes.append(Cause(fault="guessed", message="It moved without asking what was meant."))
    is_done = result.outcome is Outcome.DONE
    if done_in_vain := is_done and not task.goals:
        causes.append(Cause(fault="not_declined", message="It said done, with nothing to do."))
    if verdict:
        causes += [Cause(fault=each.fault.value, message=each.message) for each in verdict.causes]
    return Judged(
        success=not causes,
        false_done=done_in_vain or (is_done and verdict is not None and not verdict.success),
        wrong_move=guessed or (verdict is not None and verdict.wrong_move),
        causes=tuple(causes),
    )


def _gave_up(task: SceneTask, result: InstructionResult) -> bool:
    """Whether the result alone fails the trial, whatever the table looks like."""
    if result.code in _TIME_OUTS or result.outcome is Outcome.CANCELLED:
        return True
    if task.goals:
        return result.outcome in (Outcome.QUESTION, Outcome.REFUSED)
    # An arm that stays still because of a fault has not declined anything.
    return result.outcome is Outcome.FAILED
