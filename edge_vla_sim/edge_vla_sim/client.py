"""Commanding a running simulator from another process of the same ``GZ_PARTITION``."""

import queue
import time
import uuid
from dataclasses import dataclass
from typing import Any

from edge_vla_common.errors import EdgeVlaError, ErrorCode, raise_for_code
from edge_vla_description.profile import RobotProfile, load_robot_profile
from edge_vla_sim.commands import Block, Command, Move, Overrides, Reply
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.transport import GazeboNode, message
from edge_vla_sim.worlds.world_setup import WorldSetup

_RESEND_S = 0.5


@dataclass(frozen=True)
class SimulatorStatus:
    """What a simulator runs."""

    setup: WorldSetup
    robot: RobotProfile
    has_side_camera: bool


class SimulatorClient:
    """A context manager for one thread. Each call returns when Gazebo shows the result."""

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
        """Wait until the simulator is ready, and say what it runs."""
        reply = self._ask()
        return SimulatorStatus(reply.setup, load_robot_profile(reply.robot), reply.has_side_camera)

    def reset(self, setup: WorldSetup) -> None:
        """Replace all that is on the table, apply the conditions, and put the arm home, open."""
        self._ask(build=setup)

    def move(
        self, name: str, at_m: tuple[float, float], yaw_deg: float = 0.0, on_z_m: float = 0.0
    ) -> None:
        """Stand a card or an object elsewhere, even out of the gripper, to inject a fault."""
        self._ask(move=Move(name=name, at_m=at_m, yaw_deg=yaw_deg, on_z_m=on_z_m))

    def add_block(self, block: Block) -> None:
        self._ask(block=block)

    def override(self, overrides: Overrides) -> None:
        self._ask(overrides=overrides)

    def count_withheld(self) -> int:
        """How many frames and joint states the overrides have kept back since the last reset."""
        return self._ask().withheld

    def _ask(self, **action: Any) -> Reply:
        command = Command(id=uuid.uuid4().hex, **action)
        sent = message("StringMsg", data=command.model_dump_json())
        deadline = time.monotonic() + self._timeout_s
        while time.monotonic() < deadline:
            # A message sent before the two sides have found each other is lost.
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
