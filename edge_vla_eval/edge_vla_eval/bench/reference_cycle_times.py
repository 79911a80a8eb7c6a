"""Computes a task's reference cycle time: a time-optimal pick and place with no blending."""

from edge_vla_common.errors import ConfigurationError, EdgeVlaError
from edge_vla_control.planning.planner import Planner, load_planner
from edge_vla_control.planning.reference_cycle import reference_cycle_s
from edge_vla_description.profile import RobotProfile
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.tasks import SceneTask


class ReferenceCycleTimes:
    """Always plans with roboplan, so that all motion planners are compared with one reference."""

    def __init__(self, robot: RobotProfile) -> None:
        self._robot = robot
        self._cache: dict[tuple[float, ...], float | None] = {}
        self._planner: Planner | None
        try:
            self._planner = load_planner("roboplan", robot)
        except ConfigurationError:
            self._planner = None

    def duration_s(self, scene: SimScene, task: SceneTask) -> float | None:
        """The reference time, if roboplan is installed and the task is one reachable move."""
        moves = [(name, goal.target) for goal in task.goals for name in goal.objects]
        if self._planner is None or len(moves) != 1 or moves[0][1] is None:
            return None
        bodies = lay_out(scene)
        body, target = bodies[moves[0][0]], bodies[moves[0][1]]
        end_m = (*target.center_m[:2], target.surface_z_m + body.center_m[2] - body.bottom_z_m)
        key = (*body.center_m, *end_m)
        if key not in self._cache:
            try:
                seconds = reference_cycle_s(self._robot, self._planner, body.center_m, end_m)
                self._cache[key] = round(seconds, 3)
            except EdgeVlaError:
                self._cache[key] = None
        return self._cache[key]
