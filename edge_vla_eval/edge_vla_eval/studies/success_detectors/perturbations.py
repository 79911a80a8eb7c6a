"""Teleports objects while a policy runs, so that recorded trajectories fail in varied ways.

Neither the stack nor the judge is told, so the judge blames each move on the policy. Distances are
drawn on both sides of the judge's tolerances, which yields near misses and narrow successes.
"""

import math
from collections.abc import Callable

import numpy as np
from shapely.geometry import Point, box

from edge_vla_common.geometry.transforms import yaw_of
from edge_vla_eval.harness.cues import TaskCues
from edge_vla_eval.harness.testbed import Testbed
from edge_vla_eval.studies.success_detectors.trajectories import Perturbation
from edge_vla_sim.commands import Overrides
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.cell import WORK_AREA_M
from edge_vla_sim.worlds.layout import stand
from edge_vla_sim.worlds.tasks import SceneTask

_MAX_TRIES = 300
_DISTANCE_STEP_M = 0.0005  # Added to the distance after each try that finds no room.
_GAP_M = 0.005  # Between a moved object and every other.
_GRIPPER_RADIUS_M = 0.06
_SLOW_DOWN_DISTANCE_M = 0.1  # With the tool this near the object, the simulator slows to real time.
_SLIP_HEIGHT_M = 0.05  # The object slips once it has been lifted this far.


class Perturber(TaskCues):
    """Applies one perturbation during one ``run_policy`` call."""

    def __init__(
        self,
        task: SceneTask,
        watcher: TaskWatcher,
        has_ended: Callable[[], bool],
        testbed: Testbed,
        random: np.random.Generator,
    ) -> None:
        super().__init__(task, watcher, has_ended)
        self._simulator, self._random = testbed.simulator, random

    def apply(self, kind: Perturbation) -> bool:
        """Apply the perturbation. Return False if its cue never came, or there was no room."""
        if kind in (Perturbation.OTHER_TASK, Perturbation.CUT_SHORT):
            return True  # These are applied through the call's arguments.
        if not self.wait_for(lambda moment: self.tool_distance_m(moment) < _SLOW_DOWN_DISTANCE_M):
            return False
        self._simulator.override(Overrides(real_time=True))
        if kind is Perturbation.PULLED_AWAY:
            return self.wait_for(self.is_between_fingers) and self._teleport(self.object, 0.06, 0.1)
        if kind is Perturbation.SLIP:
            is_lifted = self.wait_for(lambda moment: self.is_carried(moment, _SLIP_HEIGHT_M))
            return is_lifted and self._teleport(self.object, 0.06, 0.1)
        if not self.wait_for(self.is_carried):
            return False
        if kind is Perturbation.BYSTANDER:
            task_names = {name for goal in self.task.goals for name in goal.names}
            bystanders = [
                name
                for name, body in self.initial.bodies.items()
                if name not in task_names and not (body.is_static or body.is_container)
            ]
            return bool(bystanders) and self._teleport(self._random.choice(bystanders), 0.003, 0.04)
        is_released = self.wait_for(lambda moment: self.tool_distance_m(moment) > _GRIPPER_RADIUS_M)
        return is_released and self._teleport(self.object, 0.02, 0.09)

    def _teleport(self, name: str, min_m: float, max_m: float) -> bool:
        """Teleport an object to the table, a random distance away, or farther if need be."""
        moment = self.watcher.now
        body, distance_m = moment.bodies[name], self._random.uniform(min_m, max_m)
        thing = body.thing.model_copy(update={"yaw_deg": math.degrees(yaw_of(body.to_base))})
        obstacles = [
            other.footprint
            for other in moment.bodies.values()
            if other is not body and not other.is_card
        ]
        if moment.tool_point_m[2] < body.size_m[2]:
            obstacles.append(Point(moment.tool_point_m[:2]).buffer(_GRIPPER_RADIUS_M))
        for tries in range(_MAX_TRIES):
            heading = self._random.uniform(0, math.tau)
            direction = np.array([math.cos(heading), math.sin(heading)])
            x, y = body.center_m[:2] + (distance_m + tries * _DISTANCE_STEP_M) * direction
            outline = stand(thing, (x, y)).footprint
            is_clear = all(outline.distance(obstacle) > _GAP_M for obstacle in obstacles)
            if is_clear and box(*WORK_AREA_M).covers(outline):
                self._simulator.move(str(name), (float(x), float(y)), thing.yaw_deg)
                return True
        return False
