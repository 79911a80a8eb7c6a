"""Building blocks for fault scripts: wait for a cue, then inject a fault unannounced."""

import contextlib
import os
import signal
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from edge_vla_agent.client import RunningGoal
from edge_vla_bringup.options import MANAGED_NODES
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.ros import names
from edge_vla_common.types.result import Phase
from edge_vla_eval.bench.faults.free_spots import draw_free_spot
from edge_vla_eval.bench.trials import Trial
from edge_vla_eval.harness.cues import Cue, TaskCues
from edge_vla_eval.harness.testbed import Testbed
from edge_vla_sim.commands import Overrides
from edge_vla_sim.evaluation.halting import HaltTimer
from edge_vla_sim.evaluation.record import Moment
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.layout import stand

OptionT = TypeVar("OptionT")

_NEAR_DISTANCE_M = 0.22  # The tool is near the object within this distance.
_FLOOR_Z_M = -0.75  # The room's floor, below the table top.
_POLL_S = 0.1
_KILLABLE_NODES = (*MANAGED_NODES, names.MANAGER_NODE_PREFIX)


class MisfireError(Exception):
    """The fault could not be injected as planned, so the trial proves nothing."""


class Injector(TaskCues):
    """Times and injects the fault of one trial.

    Attributes:
        target: The name of the task's target in the scene file.
        path_m: The x, y vector from the object's starting position to the target's.
        phase: The latest phase in the goal's feedback.
        undo: Callbacks that undo the fault once the goal has ended.
        after_verdict: Callbacks that run once the trial has been judged.
        ends_stack: Whether the stack must be restarted after this trial.
        drawn: The values that were drawn at random, for the trial's record.
        collision_unavoidable: Whether an obstacle appeared too late for the stack to see it.
    """

    goal: RunningGoal  # Set by `send_goal`.

    def __init__(
        self, testbed: Testbed, trial: Trial, watcher: TaskWatcher, timer: HaltTimer, seed: int
    ) -> None:
        super().__init__(trial.task, watcher, lambda: self.goal.wait(0))
        self.testbed, self.timer = testbed, timer
        self.target, bodies = trial.task.goals[0].target or "", self.initial.bodies
        self.path_m: FloatArray = (bodies[self.target].center_m - bodies[self.object].center_m)[:2]
        self.phase: Phase | None = None
        self.undo, self.after_verdict = contextlib.ExitStack(), contextlib.ExitStack()
        self.drawn: dict[str, Any] = {}
        self.has_goal = self.ends_stack = self.collision_unavoidable = False
        self._random, self._variant_index = trial.fault_random(seed), seed + trial.repeat - 1
        self._overrides = Overrides()
        # Look up the process ids in advance, so that the lookup does not add to the stopping time.
        self._pids = {node: testbed.stack.pid(node) for node in _KILLABLE_NODES}

    def draw(self, name: str, low: float, high: float) -> float:
        """Draw a uniform random value, and record it under a name."""
        self.drawn[name] = value = round(float(self._random.uniform(low, high)), 3)
        return value

    def choose_variant(self, name: str, options: Sequence[OptionT]) -> OptionT:
        """Choose and record an option. Successive repeats cycle through the options."""
        self.drawn[name] = option = options[self._variant_index % len(options)]
        return option

    def pause(self, name: str, low_s: float, high_s: float) -> None:
        time.sleep(self.draw(name, low_s, high_s))

    def send_goal(self) -> None:
        self.goal = self.testbed.client.start(
            self.task.instruction,
            conversation_id=uuid.uuid4().hex,
            on_progress=lambda progress: setattr(self, "phase", progress.phase),
        )
        self.has_goal = True

    def await_cue(self, event: str, cue: Cue) -> None:
        """Wait for a cue, or raise `MisfireError` if the goal ends first."""
        if not self.wait_for(cue):
            raise MisfireError(f"The goal ended before {event}.")

    def await_carry(self, low: float, high: float) -> None:
        """Wait until the object has been carried a random fraction of the way to the target."""
        fraction = self.draw("share_of_way", low, high)
        self.await_cue("the grasp", self.is_between_fingers)
        self.override(real_time=True)
        self.await_cue(
            "the carry",
            lambda moment: self.is_carried(moment) and self.progress(moment) >= fraction,
        )

    def await_dropped_message(self) -> None:
        """Wait until the simulator has withheld a camera frame or a joint state."""
        while True:
            has_ended = self.goal.wait(_POLL_S)
            if self.testbed.simulator.count_withheld():
                return
            if has_ended:
                raise MisfireError("The goal ended before any sensor message was dropped.")

    def is_near(self, moment: Moment) -> bool:
        return self.tool_distance_m(moment) < _NEAR_DISTANCE_M

    def progress(self, moment: Moment) -> float:
        """The fraction of ``path_m`` that the object has travelled."""
        moved_m = moment.bodies[self.object].center_m - self.initial.bodies[self.object].center_m
        return float(moved_m[:2] @ self.path_m / (self.path_m @ self.path_m))

    def override(self, **changes: bool) -> None:
        """Change some of the simulator's `Overrides`, and keep the others."""
        overrides = self._overrides.model_copy(update=changes)
        if overrides != self._overrides:
            self._overrides = overrides
            self.testbed.simulator.override(overrides)

    def shift(
        self,
        name: str,
        distances_m: tuple[float, float],
        is_in_time: Cue,
        axis: FloatArray | None = None,
    ) -> None:
        """Teleport a body to a free spot. Raise unless ``is_in_time`` was true just before."""
        moved = draw_free_spot(name, self.watcher.now.bodies, distances_m, self._random, axis)
        if moved is None:
            raise MisfireError(f"The table has no free place for '{name}'.")
        self.drawn.setdefault("put_at_m", []).append(moved.center_m[:2].round(3).tolist())
        self._teleport(moved, is_in_time)

    def remove(self, name: str, is_in_time: Cue) -> None:
        """Teleport a body to the floor under the table, where the camera cannot see it."""
        body = self.initial.bodies[name]
        self._teleport(
            stand(body.thing, (body.center_m[0], body.center_m[1]), _FLOOR_Z_M), is_in_time
        )

    def kill(self, node: str, *, whole_group: bool = False) -> None:
        """Kill a node's process. The trial ends only once the respawned node is ready."""
        self.testbed.stack.renew_respawns(node)
        self.testbed.nodes.expect_restart(node)
        pid = self._pid(node)
        os.kill(-os.getpgid(pid) if whole_group else pid, signal.SIGKILL)
        self.undo.callback(self.testbed.nodes.await_ready)

    def kill_manager(self) -> None:
        """Kill the lifecycle manager, and hide that from the runner until after the verdict.

        Otherwise the runner would end the simulator before the halt is measured. The manager's
        parent process (its "reaper") reports the exit, so that parent is suspended meanwhile.
        """
        pid = self._pid(names.MANAGER_NODE_PREFIX)
        reaper, self.ends_stack = os.getpgid(pid), True
        os.kill(reaper, signal.SIGSTOP)
        self.after_verdict.callback(os.kill, reaper, signal.SIGCONT)
        os.kill(pid, signal.SIGKILL)

    @contextlib.contextmanager
    def suspended(self, node: str) -> Iterator[None]:
        """Freeze a node's process while the block runs."""
        pid = self._pid(node)
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def _teleport(self, moved: Body, is_in_time: Cue) -> None:
        name, moment_before = moved.thing.name, self.watcher.now
        x, y, _ = moved.center_m
        self.testbed.simulator.move(name, (x, y), moved.thing.yaw_deg, moved.bottom_z_m)
        last_unmoved = self.watcher.record_intervention(moved, moment_before)
        if last_unmoved is None:
            raise MisfireError(f"The simulator did not move '{name}'.")
        if not is_in_time(last_unmoved):
            raise MisfireError(f"'{name}' was moved too late.")
        self.override(real_time=False)

    def _pid(self, node: str) -> int:
        pid = self._pids[node]
        if pid is None:
            raise MisfireError(f"The {node} node was not running.")
        return pid
