"""Runs a trial with a fault: injects it, waits for the goal, undoes the fault, and judges."""

from contextlib import closing
from dataclasses import replace

from edge_vla_common.errors import ErrorCode
from edge_vla_eval.bench.faults.injector import Injector, MisfireError
from edge_vla_eval.bench.faults.kinds import KINDS
from edge_vla_eval.bench.faults.scoring import FaultOutcome
from edge_vla_eval.bench.trials import Trial
from edge_vla_eval.harness.testbed import Testbed
from edge_vla_sim.evaluation.halting import HaltTimer
from edge_vla_sim.evaluation.verdict import Ending, judge
from edge_vla_sim.evaluation.watcher import TaskWatcher

# Simulated time for which a halted arm is watched after the fault is undone, in case it moves
# again. The judge then waits 0.2 s more for the objects to rest.
_WATCH_S = 0.8


def run_with_fault(
    testbed: Testbed,
    trial: Trial,
    watcher: TaskWatcher,
    outcome: FaultOutcome,
    seed: int,
    timeout_s: float,
) -> None:
    """Fill in ``outcome`` step by step, so that it stays meaningful if a crash raises midway."""
    with closing(HaltTimer(testbed.robot)) as timer:
        injector = Injector(testbed, trial, watcher, timer, seed)
        testbed.goals_sent += 1
        outcome.drawn, outcome.hang = injector.drawn, True  # It hangs until the goal has ended.
        ending = testbed.supervise("The goal", lambda: _inject(injector, outcome), timeout_s)
        testbed.supervise("The verdict", lambda: _judge(injector, outcome, ending))


def _inject(injector: Injector, outcome: FaultOutcome) -> Ending:
    """Run the fault's script until the goal ends, and return the ending that is required."""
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
    outcome.result = injector.goal.result()
    outcome.hang = outcome.result.code is ErrorCode.TIMEOUT
    return ending


def _judge(injector: Injector, outcome: FaultOutcome, ending: Ending) -> None:
    watcher = injector.watcher
    injector.override(real_time=False)
    injector.undo.close()
    injector.override(real_time=True)
    if ending in (Ending.HOLDING, Ending.STANDING, Ending.UNMOVED):
        until_s = watcher.now.time_s + _WATCH_S
        watcher.await_moment(lambda now: now.time_s >= until_s)
    record = replace(watcher.final_record(), collision_unavoidable=injector.collision_unavoidable)
    outcome.verdict = judge(injector.task, record, ending)
    outcome.is_done = judge(injector.task, record).success
    outcome.halt, outcome.held = injector.timer.halt(), injector.is_carried(record.moments[-1])
