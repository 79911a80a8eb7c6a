"""The ``Steer`` service, through which a running ``Follow`` goal gets its chunks."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
from rclpy.node import Node

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.ros import conversions, names
from edge_vla_common.ros.goals import as_reportable
from edge_vla_common.types.chunks import Chunk
from edge_vla_control.execution.following.inbox import Inbox
from edge_vla_control.robot import Robot
from edge_vla_interfaces import msg
from edge_vla_interfaces.srv import Steer


class SteerService:
    """Answers on the executor's thread, and never waits. Create it before the node spins."""

    def __init__(self, node: Node, show_state: Callable[[], msg.ArmState]) -> None:
        self._node = node
        self._show_state = show_state
        self._open: tuple[int, Inbox, Robot, CancelToken] | None = None
        node.create_service(Steer, names.STEER_SERVICE, self._serve)

    @contextlib.contextmanager
    def session(self, number: int, robot: Robot, cancel: CancelToken) -> Iterator[Inbox]:
        """Take the requests that bear this number, and cancel the goal for one that is damaged."""
        inbox = Inbox()
        self._open = (number, inbox, robot, cancel)
        try:
            yield inbox
        finally:
            self._open = None

    def _serve(self, request: Steer.Request, response: Steer.Response) -> Steer.Response:
        opened = self._open
        if opened is None or opened[0] != request.session:
            return response
        _, inbox, robot, cancel = opened
        try:
            chunk = _chunk_from_message(request.chunk[0]) if request.chunk else None
            scene = conversions.scene_from_message(request.scene[0]) if request.scene else None
        except Exception as error:
            failure = as_reportable(self._node, error)
            cancel.cancel(failure.code, failure.message)
            return response
        # In this order, an arm that is said to be at rest is also shown at rest.
        response.left_s = inbox.put(chunk, scene)
        sample = robot.feed.last
        assert sample is not None
        response.following, response.arm = True, self._show_state()
        response.stamp_s, response.joints_rad = sample.stamp_s, sample.joints_rad.tolist()
        response.joint_names = list(robot.profile.joint_names)
        response.max_opening_m = robot.profile.gripper.max_opening_m
        return response


def _chunk_from_message(message: msg.Chunk) -> Chunk:
    """Rows that do not add up are left flat, for the follower to refuse."""
    positions, rows = np.array(message.positions_rad, dtype=np.float64), len(message.grips)
    return Chunk(
        observed_s=message.observed_s,
        origin_rad=np.array(message.origin_rad, dtype=np.float64),
        period_s=message.period_s,
        positions_rad=positions.reshape(rows, -1)
        if rows and not positions.size % rows
        else positions,
        grips=np.array(message.grips, dtype=bool),
    )
