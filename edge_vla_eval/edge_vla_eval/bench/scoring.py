"""Scores a trial, by comparing the reported result with the judge's verdict."""

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_eval.bench.record import Cause, Score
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
) -> Score:
    """Score a trial that had no injected fault.

    Args:
        task: What was asked. A task with no goals must be declined.
        result: What the method under test reported.
        verdict: What the judge found. None if a breakdown prevented a verdict.
        breakdown: Describes a crash or a hang, if there was one.
        guessed: Whether the instruction was ambiguous and the arm moved without asking.
    """
    causes = [Cause(fault=BREAKDOWN, message=breakdown)] if breakdown else []
    if not breakdown and _is_failing_result(task, result):
        causes.append(Cause(fault=result.code.name.lower(), message=result.message))
    if guessed:
        causes.append(Cause(fault="guessed", message="The arm moved with no question asked."))
    is_done = result.outcome is Outcome.DONE
    if not_declined := is_done and not task.goals:
        causes.append(Cause(fault="not_declined", message="Reported done instead of declining."))
    if verdict:
        causes += [Cause(fault=each.fault.value, message=each.message) for each in verdict.causes]
    return Score(
        success=not causes,
        false_done=not_declined or (is_done and verdict is not None and not verdict.success),
        wrong_move=guessed or (verdict is not None and verdict.wrong_move),
        causes=tuple(causes),
    )


def _is_failing_result(task: SceneTask, result: InstructionResult) -> bool:
    """Whether the result alone fails the trial, whatever the final state of the objects."""
    if result.code in _TIME_OUTS or result.outcome is Outcome.CANCELLED:
        return True
    if task.goals:
        return result.outcome in (Outcome.QUESTION, Outcome.REFUSED)
    # Staying still because of an error does not count as declining the task.
    return result.outcome is Outcome.FAILED
