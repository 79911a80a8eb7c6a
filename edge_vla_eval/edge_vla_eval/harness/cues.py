"""Detects the stages of a pick and place from the simulator's ground truth.

Fault injection uses these cues to act at the right moment without asking the stack.
"""

import math
from collections.abc import Callable

from edge_vla_sim.evaluation.record import Moment
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds import relations
from edge_vla_sim.worlds.tasks import SceneTask

Cue = Callable[[Moment], bool]
"""A condition on the simulator's state, such as "the object is being carried"."""

_MIN_LIFT_M = 0.012  # An object that has risen this far has left its support.


class TaskCues:
    """Conditions on the object of a task's first goal. Create this before the robot moves."""

    def __init__(
        self, task: SceneTask, watcher: TaskWatcher, has_ended: Callable[[], bool]
    ) -> None:
        self.task, self.watcher, self._has_ended = task, watcher, has_ended
        self.object, self.initial = task.goals[0].objects[0], watcher.now

    def wait_for(self, cue: Cue) -> bool:
        """Wait until the cue is true. Return False if the robot's goal ends first."""
        self.watcher.await_moment(lambda moment: self._has_ended() or cue(moment))
        return not self._has_ended()

    def tool_distance_m(self, moment: Moment) -> float:
        """The distance from the tool point to the object's centre."""
        return math.dist(moment.tool_point_m, moment.bodies[self.object].center_m)

    def is_between_fingers(self, moment: Moment) -> bool:
        return relations.is_between_fingers(moment.bodies[self.object], moment.tool_point_m)

    def is_carried(self, moment: Moment, min_lift_m: float = _MIN_LIFT_M) -> bool:
        lift_m = (
            moment.bodies[self.object].center_m[2] - self.initial.bodies[self.object].center_m[2]
        )
        return bool(lift_m > min_lift_m) and self.is_between_fingers(moment)
