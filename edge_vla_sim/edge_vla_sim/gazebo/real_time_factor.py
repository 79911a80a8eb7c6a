"""Adjust Gazebo's real-time factor while the simulator runs."""

from edge_vla_sim.gazebo.services import ServiceClient
from edge_vla_sim.gazebo.transport import message
from edge_vla_sim.gazebo.world import PHYSICS_STEP_S

_IDLE_FACTOR = 0.25
_GRAVITY_M_S2 = {"z": -9.8}  # The request replaces every physics setting, so it must repeat this.


class RealTimeFactorControl:
    """Slows a faster-than-real-time simulation down while the robot stands still.

    That frees a CPU core for the perception and reasoning models, which the robot is then waiting
    for. A simulation at real time or slower is left as it is.
    """

    def __init__(self, services: ServiceClient, real_time_factor: float) -> None:
        self._services = services
        self._max_factor = self._factor = real_time_factor

    def update(self, is_moving: bool, force_real_time: bool) -> None:
        if force_real_time or self._max_factor <= 1:
            factor = min(self._max_factor, 1.0)
        else:
            factor = self._max_factor if is_moving else _IDLE_FACTOR
        if factor != self._factor:
            self._factor = factor
            settings = {"max_step_size": PHYSICS_STEP_S, "gravity": _GRAVITY_M_S2}
            self._services.call(
                "set_physics", message("Physics", real_time_factor=factor, **settings)
            )
