"""The means by which a fault is timed and injected. The stack hears of none of them."""

import contextlib
import math
import os
import signal
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from edge_vla_agent.client import Client, RunningGoal
from edge_vla_bringup.options import MANAGED_NODES
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.result import Phase
from edge_vla_eval.bench.faults.places import shifted
from edge_vla_eval.bench.link import Link
from edge_vla_sim.client import SimulatorClient
from edge_vla_sim.commands import Overrides
from edge_vla_sim.evaluation import relations
from edge_vla_sim.evaluation.halting import HaltTimer
from edge_vla_sim.evaluation.record import Moment
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.layout import Body, stand
from edge_vla_sim.worlds.scene import SceneTask

OptionT = TypeVar("OptionT")
Cue = Callable[[Moment], bool]

_NEARING_M = 0.22
_LIFTED_M = 0.012
_FLOOR_Z_M = -0.75
_POLL_S = 0.1


class MisfireError(Exception):
    """The fault did not happen as its kind requires, so the trial shows nothing."""


@dataclass(kw_only=True)
class Injector:
    """One trial's tools. Cues come from the simulator's truth, never from the stack's plan.

    Attributes:
        turn: Counts the repeats, so that a kind's variants come equally often.
        afterwards: What puts the fault right once the goal has ended.
        drawn: What was drawn, for the record.
    """

    task: SceneTask
    stack: PortableStack
    client: Client
    link: Link
    simulator: SimulatorClient
    watcher: TaskWatcher
    timer: HaltTimer
    random: np.random.Generator
    turn: int
    afterwards: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    drawn: dict[str, Any] = field(default_factory=dict)
    phase: Phase | None = None
    goal: RunningGoal = field(init=False)
    ambushed: bool = False
    _overrides: Overrides = field(default_factory=Overrides)

    def __post_init__(self) -> None:
        self.object, self.target = self.task.goals[0].object, self.task.goals[0].target or ""
        self.first = self.watcher.now
        self.way_m: FloatArray = (
            self.first.bodies[self.target].center_m - self.first.bodies[self.object].center_m
        )[:2]
        self.has_goal = False
        # Finding one takes milliseconds, which would count as the stack's delay.
        self._pids = {node: self.stack.pid(node) for node in MANAGED_NODES}

    def draw(self, name: str, low: float, high: float) -> float:
        self.drawn[name] = value = round(float(self.random.uniform(low, high)), 3)
        return value

    def take_turns(self, name: str, options: Sequence[OptionT]) -> OptionT:
        self.drawn[name] = option = options[self.turn % len(options)]
        return option

    def send_goal(self) -> None:
        self.goal = self.client.start(
            self.task.instruction,
            conversation_id=uuid.uuid4().hex,
            on_progress=lambda progress: setattr(self, "phase", progress.phase),
        )
        self.has_goal = True

    def comes(self, cue: Cue) -> bool:
        """Wait for a cue, and tell whether it came before the goal ended."""
        self.watcher.await_moment(lambda now: self.goal.wait(0) or cue(now))
        return not self.goal.wait(0)

    def await_cue(self, what: str, cue: Cue) -> None:
        if not self.comes(cue):
            raise MisfireError(f"The goal ended before {what}.")

    def await_nearing(self) -> None:
        """Until the hand nears the object. From then on the simulator keeps to real time."""
        self.await_cue("the hand neared the object", self.is_nearing)
        self.override(real_time=True)

    def await_carry(self, low: float, high: float) -> None:
        """Until the object has been carried a drawn share of the way to its target."""
        share = self.draw("share_of_way", low, high)
        self.await_cue("the grasp", self.is_in_reach)
        self.override(real_time=True)
        self.await_cue("the carry", lambda now: self.is_carried(now) and self.share(now) >= share)

    def await_withholding(self) -> None:
        """Until the stack has missed a frame or a joint state."""
        while True:
            has_ended = self.goal.wait(_POLL_S)
            if self.simulator.count_withheld():
                return
            if has_ended:
                raise MisfireError("The goal ended without missing anything.")

    def gap_m(self, now: Moment) -> float:
        return math.dist(now.tool_point_m, now.bodies[self.object].center_m)

    def is_nearing(self, now: Moment) -> bool:
        return self.gap_m(now) < _NEARING_M

    def is_in_reach(self, now: Moment) -> bool:
        return relations.is_between_fingers(now.bodies[self.object], now.tool_point_m)

    def is_carried(self, now: Moment) -> bool:
        risen_m = now.bodies[self.object].center_m[2] - self.first.bodies[self.object].center_m[2]
        return bool(risen_m > _LIFTED_M) and self.is_in_reach(now)

    def share(self, now: Moment) -> float:
        """How much of the way to the target's first place the object has come."""
        come_m = now.bodies[self.object].center_m - self.first.bodies[self.object].center_m
        return float(come_m[:2] @ self.way_m / (self.way_m @ self.way_m))

    def override(self, **changes: bool) -> None:
        overrides = self._overrides.model_copy(update=changes)
        if overrides != self._overrides:
            self._overrides = overrides
            self.simulator.override(overrides)

    def shift(
        self,
        name: str,
        distances_m: tuple[float, float],
        in_time: Cue,
        axis: FloatArray | None = None,
    ) -> None:
        """Put a thing on a free spot. ``in_time`` must hold just before it is seen to go."""
        place = shifted(name, self.watcher.now.bodies, distances_m, self.random, axis)
        if place is None:
            raise MisfireError(f"The table has no free place for '{name}'.")
        self.drawn.setdefault("put_at_m", []).append(place.center_m[:2].round(3).tolist())
        self._put(place, in_time)

    def remove(self, name: str, in_time: Cue) -> None:
        """Put a thing on the floor under the table, where the camera cannot see it."""
        body = self.first.bodies[name]
        self._put(stand(body.thing, (body.center_m[0], body.center_m[1]), _FLOOR_Z_M), in_time)

    def kill(self, node: str) -> None:
        """The runner starts it again, and the trial ends only when it is ready."""
        self.stack.renew_respawns(node)
        self.link.expect_restart(node)
        os.kill(self._pid(node), signal.SIGKILL)
        self.afterwards.callback(self.link.await_ready)

    @contextlib.contextmanager
    def holding_up(self, node: str) -> Iterator[None]:
        pid = self._pid(node)
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def pause(self, name: str, low_s: float, high_s: float) -> None:
        time.sleep(self.draw(name, low_s, high_s))

    def _put(self, place: Body, in_time: Cue) -> None:
        name, before = place.thing.name, self.watcher.now
        x, y, _ = place.center_m
        self.simulator.move(name, (x, y), place.thing.yaw_deg, place.bottom_z_m)
        last_unmoved = self.watcher.excuse(place, before)
        if last_unmoved is None:
            raise MisfireError(f"'{name}' was not seen to move.")
        if not in_time(last_unmoved):
            raise MisfireError(f"'{name}' was moved too late.")
        self.override(real_time=False)

    def _pid(self, node: str) -> int:
        pid = self._pids[node]
        if pid is None:
            raise MisfireError(f"The {node} node was not running.")
        return pid
