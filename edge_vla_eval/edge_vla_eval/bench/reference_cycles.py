"""The floor of a trial: the time of a plain pick and place that stops at each waypoint."""

from edge_vla_common.errors import ConfigurationError, EdgeVlaError
from edge_vla_control.planning.factory import PlannerName, create_planner
from edge_vla_control.planning.planner import Planner
from edge_vla_control.planning.reference_cycle import cycle_floor_s
from edge_vla_description.profile import RobotProfile
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import SceneTask, SimScene


class Floors:
    """Always solved by roboplan, so that both planners are held to one floor."""

    def __init__(self, robot: RobotProfile) -> None:
        self._robot = robot
        self._known: dict[tuple[float, ...], float | None] = {}
        self._planner: Planner | None
        try:
            self._planner = create_planner(PlannerName.ROBOPLAN, robot)
        except ConfigurationError:
            self._planner = None

    def floor_s(self, scene: SimScene, task: SceneTask) -> float | None:
        """None without roboplan, and for a task that is not one pick and place within reach."""
        if self._planner is None or len(task.goals) != 1 or task.goals[0].target is None:
            return None
        bodies = lay_out(scene)
        body, target = bodies[task.goals[0].object], bodies[task.goals[0].target]
        end_m = (*target.center_m[:2], target.surface_z_m + body.size_m[2] / 2)
        key = (*body.center_m, *end_m)
        if key not in self._known:
            try:
                seconds = cycle_floor_s(self._robot, self._planner, body.center_m, end_m)
                self._known[key] = round(seconds, 3)
            except EdgeVlaError:
                self._known[key] = None
        return self._known[key]
