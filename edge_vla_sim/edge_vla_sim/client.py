"""Control a running simulator from another process that has the same ``GZ_PARTITION``."""

import queue
import time
import uuid
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode, raise_for_code
from edge_vla_description.profile import RobotProfile, load_robot_profile
from edge_vla_sim.commands import Block, Command, Move, Overrides, Reply
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.transport import GazeboNode, message
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.world_setup import WorldSetup

_RESEND_S = 0.5


@dataclass(frozen=True)
class SimulatorStatus:
    """The scene, conditions and robot that a simulator is running."""

    setup: WorldSetup
    robot: RobotProfile
    has_side_camera: bool


class SimulatorClient:
    """Resets the scene and injects faults. Each call blocks until Gazebo shows the result.

    Use it as a context manager, from one thread.
    """

    def __init__(self, timeout_s: float = 180.0) -> None:
        self._timeout_s = timeout_s
        self._node = GazeboNode()
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._commands = self._node.advertise(topics.COMMAND, "StringMsg")
        self._node.subscribe(topics.REPLY, "StringMsg", self._replies.put)

    def __enter__(self) -> "SimulatorClient":
        return self

    def __exit__(self, *_: object) -> None:
        self._node.close()

    def status(self) -> SimulatorStatus:
        """Wait until the simulator is ready, and return its status."""
        reply = self._request()
        return SimulatorStatus(reply.setup, load_robot_profile(reply.robot), reply.has_side_camera)

    def reset(self, setup: WorldSetup) -> dict[str, Body]:
        """Rebuild the scene, apply the conditions, move the arm home and open the gripper.

        Returns each card and object as it has come to rest.
        """
        poses = self._request(build=setup).poses
        return {
            name: Body(each, np.array(poses[name])) for name, each in setup.scene.things.items()
        }

    def move(
        self, name: str, at_m: tuple[float, float], yaw_deg: float = 0.0, on_z_m: float = 0.0
    ) -> None:
        """Teleport a card or an object, even out of the gripper, to inject a fault."""
        self._request(move=Move(name=name, at_m=at_m, yaw_deg=yaw_deg, on_z_m=on_z_m))

    def add_block(self, block: Block) -> None:
        self._request(block=block)

    def override(self, overrides: Overrides) -> None:
        self._request(overrides=overrides)

    def count_withheld(self) -> int:
        """How many frames and joint states the overrides have dropped since the last reset."""
        return self._request().withheld

    def _request(self, **action: Any) -> Reply:
        command = Command(id=uuid.uuid4().hex, **action)
        sent = message("StringMsg", data=command.model_dump_json())
        deadline = time.monotonic() + self._timeout_s
        while time.monotonic() < deadline:
            # A message sent before discovery has finished is lost, so keep resending.
            self._commands.publish(sent)
            try:
                while True:
                    reply = Reply.model_validate_json(self._replies.get(timeout=_RESEND_S).data)
                    if reply.id == command.id:
                        raise_for_code(reply.code, reply.message)
                        return reply
            except queue.Empty:
                continue
        raise EdgeVlaError(
            ErrorCode.NOT_READY,
            f"No simulator answered in {self._timeout_s:.0f} s. "
            "Check that one runs with the same GZ_PARTITION.",
        )
