"""Read and write the world's state through Gazebo's serialised entity components."""

from collections.abc import Mapping
from typing import Any

from edge_vla_common.geometry.transforms import Transform, transform_from_rpy
from edge_vla_sim.gazebo.services import ServiceClient
from edge_vla_sim.gazebo.transport import message, message_type


def _type_id(component: str) -> int:
    """The id of a component type, which is the 64-bit FNV-1a hash of its name."""
    value = 0xCBF29CE484222325
    for byte in f"gz_sim_components.{component}".encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


_NAME, _POSE, _MODEL, _LIGHT = map(_type_id, ("Name", "Pose", "Model", "Light"))


class WorldState:
    """A snapshot of the models' poses and of the lights, by name."""

    def __init__(self, services: ServiceClient) -> None:
        self.models: dict[str, Transform] = {}
        self.lights: dict[str, Any] = {}
        step = services.call("state", message("Empty"), "SerializedStepMap")
        self.step_count = int(step.stats.iterations)
        for entity in step.state.entities.values():
            parts = {each.type: each.component for each in entity.components.values()}
            if entity.remove or _NAME not in parts:
                continue
            name = parts[_NAME].decode()
            if _MODEL in parts:
                pose = [float(word) for word in parts[_POSE].split()]
                self.models[name] = transform_from_rpy(pose[:3], pose[3:])
            elif _LIGHT in parts:
                self.lights[name] = message_type("Light").FromString(parts[_LIGHT])


def set_joint_positions(services: ServiceClient, positions: Mapping[int, float]) -> None:
    """Teleport joints, given by entity id, to new positions. The world is left paused."""
    request = message("WorldControlState", world_control={"pause": True})
    for joint, position in positions.items():
        request.state.entities.add(id=joint).components.add(
            type=_type_id("JointPositionReset"),
            component=message("Double_V", data=[position]).SerializeToString(),
        )
    services.call("control/state", request)
