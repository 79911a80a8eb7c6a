"""The course of a trial with a fault: inject it, see the goal end, put it right, and watch."""

from dataclasses import replace

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import InstructionResult
from edge_vla_eval.bench.faults.injector import Injector, MisfireError
from edge_vla_eval.bench.faults.kinds import KINDS
from edge_vla_eval.bench.faults.scoring import Aftermath
from edge_vla_sim.evaluation.verdict import Ending, judge

# Simulated, from when the fault has been put right. The judge then waits 0.2 s more for rest.
_WATCH_S = 0.8


class FaultyCourse:
    """Call `run` and then `conclude`. Both fill in ``after`` as they go."""

    def __init__(self, injector: Injector, after: Aftermath) -> None:
        self._it, self._after = injector, after
        self._kind = KINDS[after.kind]
        self._ending = self._kind.ending
        after.drawn = injector.drawn

    def run(self) -> InstructionResult:
        it = self._it
        try:
            self._ending = self._kind.script(it) or self._ending
            self._after.misfire = ""
        except MisfireError as error:
            self._after.misfire, self._ending = str(error), Ending.STANDING
        if not it.has_goal:
            it.send_goal()
        if not it.timer.is_started:
            it.override(real_time=False)
        result = it.goal.result()
        self._after.hang = result.code is ErrorCode.TIMEOUT
        return result

    def conclude(self) -> None:
        it, after = self._it, self._after
        it.override(real_time=False)
        it.afterwards.close()
        it.override(real_time=True)
        if self._ending in (Ending.HOLDING, Ending.STANDING, Ending.UNMOVED):
            until_s = it.watcher.now.time_s + _WATCH_S
            it.watcher.await_moment(lambda now: now.time_s >= until_s)
        record = replace(it.watcher.final_record(), ambushed=it.ambushed)
        after.verdict = judge(it.task, record, self._ending)
        after.is_done = judge(it.task, record).success
        after.halt, after.held = it.timer.halt(), it.is_carried(record.moments[-1])
