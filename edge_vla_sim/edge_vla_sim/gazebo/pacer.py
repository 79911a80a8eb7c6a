"""How fast simulated time runs."""

from edge_vla_sim.gazebo.services import Services
from edge_vla_sim.gazebo.transport import message
from edge_vla_sim.gazebo.world import PHYSICS_STEP_S

_STILL_FACTOR = 0.25
_GRAVITY_M_S2 = {"z": -9.8}


class Pacer:
    """Slows a faster-than-real-time simulator while its robot is still.

    Racing through time in which nothing happens would take a core from the models that the robot is
    waiting for. A simulator at real time or slower is left alone.
    """

    def __init__(self, services: Services, real_time_factor: float) -> None:
        self._services = services
        self._top_factor = self._factor = real_time_factor

    def follow(self, is_moving: bool, real_time: bool) -> None:
        if real_time or self._top_factor <= 1:
            factor = min(self._top_factor, 1.0)
        else:
            factor = self._top_factor if is_moving else _STILL_FACTOR
        if factor != self._factor:
            self._factor = factor
            physics = message(
                "Physics",
                real_time_factor=factor,
                max_step_size=PHYSICS_STEP_S,
                gravity=_GRAVITY_M_S2,
            )
            self._services.call("set_physics", physics)
