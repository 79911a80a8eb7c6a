"""Call Gazebo's services, to read and change the state of the running world.

A child process makes the calls. The bindings hold the GIL while they wait for a reply, so in a
process with subscriptions a callback would block the thread that delivers that reply.
"""

import socket
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from edge_vla_common.child_processes import module_command, start_child, stop_child
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import Transform, transform_from_rpy
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.transport import GazeboNode, message, message_type

_TIMEOUT_S = 120.0
_CHECK_PERIOD_S = 0.1


def _type_id(component: str) -> int:
    """The id of a component type, which is the 64-bit FNV-1a hash of its name."""
    value = 0xCBF29CE484222325
    for byte in f"gz_sim_components.{component}".encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


_NAME, _POSE, _MODEL, _LIGHT = map(_type_id, ("Name", "Pose", "Model", "Light"))


@dataclass(frozen=True)
class WorldState:
    """A snapshot of the models' poses and of the ``gz.msgs.Light`` of each light, by name."""

    step_count: int
    models: dict[str, Transform]
    lights: dict[str, Any]


class ServiceClient:
    """Calls the world's services. Create it on the main thread, and use it from one thread."""

    def __init__(self, check: Callable[[], None]) -> None:
        """``check`` is called while a reply is awaited, and must raise if Gazebo has failed."""
        self._check = check
        parent_end, child_end = socket.socketpair()
        with child_end:
            self._child = start_child(module_command(__name__), stdin=child_end)
        self._connection = Connection(parent_end.detach())

    def call(self, service: str, request: Any, reply_type: str = "Boolean") -> Any:
        """Return the reply. A command's reply means only that Gazebo has queued the command."""
        call = (service, request.DESCRIPTOR.name, request.SerializeToString(), reply_type)
        try:
            self._connection.send(call)
            while not self._connection.poll(_CHECK_PERIOD_S):  # The child enforces the timeout.
                self._check()
            reply = self._connection.recv()
        except (OSError, EOFError):
            reply = None
        if reply is None:
            raise EdgeVlaError(
                ErrorCode.TIMEOUT, f"Gazebo did not answer '{service}'. Restart the simulator."
            )
        return message_type(reply_type).FromString(reply)

    def state(self) -> WorldState:
        step = self.call("state", message("Empty"), "SerializedStepMap")
        state = WorldState(step.stats.iterations, models={}, lights={})
        for entity in step.state.entities.values():
            components = {each.type: each.component for each in entity.components.values()}
            if entity.remove or _NAME not in components:
                continue
            name = components[_NAME].decode()
            if _MODEL in components:
                pose = [float(word) for word in components[_POSE].split()]
                state.models[name] = transform_from_rpy(pose[:3], pose[3:])
            elif _LIGHT in components:
                state.lights[name] = message_type("Light").FromString(components[_LIGHT])
        return state

    def set_joint_positions(self, positions: Mapping[int, float]) -> None:
        """Teleport joints, given by entity id, to new positions. The world is left paused."""
        request = message("WorldControlState", world_control={"pause": True})
        for joint, position in positions.items():
            request.state.entities.add(id=joint).components.add(
                type=_type_id("JointPositionReset"),
                component=message("Double_V", data=[position]).SerializeToString(),
            )
        self.call("control/state", request)

    def close(self) -> None:
        self._connection.close()
        stop_child(self._child)


def _serve() -> None:
    """In the child process: make each call that arrives on stdin, and send back the reply."""
    node = GazeboNode()
    parent = Connection(sys.stdin.fileno())
    while True:
        try:
            service, request_type, data, reply_type = parent.recv()
        except EOFError:
            return
        request = message_type(request_type).FromString(data)
        reply = node.request(f"{topics.WORLD}/{service}", request, reply_type, _TIMEOUT_S)
        parent.send(None if reply is None else reply.SerializeToString())


if __name__ == "__main__":
    _serve()
