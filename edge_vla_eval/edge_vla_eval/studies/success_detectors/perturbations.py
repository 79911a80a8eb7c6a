"""Moving things under a running policy. Cues are the simulator's truth, and the stack hears none.

The simulator's judge is not told either, so it takes each move for the policy's doing. Distances
are drawn on both sides of what it allows, so that some trials fail or succeed only just.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from shapely.geometry import Point, box

from edge_vla_eval.studies.success_detectors.trajectories import Upset
from edge_vla_sim.client import SimulatorClient
from edge_vla_sim.commands import Overrides
from edge_vla_sim.evaluation import relations
from edge_vla_sim.evaluation.record import Moment
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.cell import WORK_AREA_M
from edge_vla_sim.worlds.layout import stand
from edge_vla_sim.worlds.scene import Card, SceneTask, is_bin

_TRIES = 300
_GROWTH_M = 0.0005
_GAP_M = 0.005
_HAND_ROOM_M = 0.06
_NEARING_M = 0.1
_LIFTED_M = 0.012
_SLIP_HEIGHT_M = 0.05


@dataclass(kw_only=True)
class Upsetter:
    """Injects one fault into one running call, whose end ``has_ended`` tells."""

    task: SceneTask
    simulator: SimulatorClient
    watcher: TaskWatcher
    random: np.random.Generator
    has_ended: Callable[[], bool]

    def __post_init__(self) -> None:
        self._object, self._first = self.task.goals[0].object, self.watcher.now

    def inject(self, upset: Upset) -> bool:
        """Tell whether its moment came. A policy that takes something else is left alone."""
        if upset in (Upset.OTHER_TASK, Upset.CUT_SHORT):
            return True  # Those are in the call's arguments.
        if not self._comes(lambda now: self._gap_m(now) < _NEARING_M):
            return False
        self.simulator.override(Overrides(real_time=True))
        if upset is Upset.PULLED_AWAY:
            return self._comes(self._is_in_reach) and self._shift(self._object, 0.06, 0.1)
        if upset is Upset.SLIP:
            is_high = self._comes(lambda now: self._is_carried(now, _SLIP_HEIGHT_M))
            return is_high and self._shift(self._object, 0.06, 0.1)
        if not self._comes(self._is_carried):
            return False
        if upset is Upset.BYSTANDER:
            named = {name for goal in self.task.goals for name in (goal.object, goal.target)}
            bystanders = [
                name
                for name, body in self._first.bodies.items()
                if name not in named and not (isinstance(body.thing, Card) or is_bin(body.thing))
            ]
            return bool(bystanders) and self._shift(self.random.choice(bystanders), 0.003, 0.04)
        is_left = self._comes(lambda now: self._gap_m(now) > _HAND_ROOM_M)
        return is_left and self._shift(self._object, 0.02, 0.09)

    def _comes(self, cue: Callable[[Moment], bool]) -> bool:
        self.watcher.await_moment(lambda now: self.has_ended() or cue(now))
        return not self.has_ended()

    def _gap_m(self, now: Moment) -> float:
        return math.dist(now.tool_point_m, now.bodies[self._object].center_m)

    def _is_in_reach(self, now: Moment) -> bool:
        return relations.is_between_fingers(now.bodies[self._object], now.tool_point_m)

    def _is_carried(self, now: Moment, height_m: float = _LIFTED_M) -> bool:
        was, body = self._first.bodies[self._object], now.bodies[self._object]
        return bool(body.center_m[2] - was.center_m[2] > height_m) and self._is_in_reach(now)

    def _shift(self, name: str, least_m: float, most_m: float) -> bool:
        """Stand a thing on the table at a drawn distance, or farther if there is no room."""
        now = self.watcher.now
        body, distance_m = now.bodies[name], self.random.uniform(least_m, most_m)
        yaw_deg = math.degrees(math.atan2(body.to_base[1, 0], body.to_base[0, 0]))
        others = [
            each.footprint
            for each in now.bodies.values()
            if each is not body and not isinstance(each.thing, Card)
        ]
        if now.tool_point_m[2] < body.size_m[2]:
            others.append(Point(now.tool_point_m[:2]).buffer(_HAND_ROOM_M))
        for tries in range(_TRIES):
            heading = self.random.uniform(0, math.tau)
            way = np.array([math.cos(heading), math.sin(heading)])
            x, y = body.center_m[:2] + (distance_m + tries * _GROWTH_M) * way
            outline = stand(body.thing.model_copy(update={"yaw_deg": yaw_deg}), (x, y)).footprint
            if box(*WORK_AREA_M).covers(outline) and all(
                outline.distance(each) > _GAP_M for each in others
            ):
                self.simulator.move(str(name), (float(x), float(y)), yaw_deg)
                return True
        return False
