"""The ``Steer`` service, through which a running ``Follow`` goal gets its chunks."""

import contextlib
from collections.abc import Iterator

import numpy as np
from rclpy.node import Node

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.ros import conversions, names
from edge_vla_common.ros.goals import as_reportable
from edge_vla_common.types.chunks import Chunk
from edge_vla_control.execution.following.chunks import ChunkInbox
from edge_vla_control.execution.manipulator import Manipulator
from edge_vla_control.ros.state_publisher import StatePublisher
from edge_vla_interfaces import msg
from edge_vla_interfaces.srv import Steer


class SteerService:
    """Serves ``Steer`` on the executor's thread without blocking. Create it before spinning."""

    def __init__(self, node: Node, publisher: StatePublisher) -> None:
        self._node = node
        self._publisher = publisher
        self._active_session: tuple[int, ChunkInbox, Manipulator, CancelToken] | None = None
        node.create_service(Steer, names.STEER_SERVICE, self._serve)

    @contextlib.contextmanager
    def session(self, number: int, arm: Manipulator, cancel: CancelToken) -> Iterator[ChunkInbox]:
        """Accept requests with this session number. A malformed request cancels the goal."""
        inbox = ChunkInbox()
        self._active_session = (number, inbox, arm, cancel)
        try:
            yield inbox
        finally:
            self._active_session = None

    def _serve(self, request: Steer.Request, response: Steer.Response) -> Steer.Response:
        active_session = self._active_session
        if active_session is None or active_session[0] != request.session:
            return response
        _, inbox, arm, cancel = active_session
        try:
            chunk = _chunk_from_message(request.chunk[0]) if request.chunk else None
            scene = conversions.scene_from_message(request.scene[0]) if request.scene else None
        except Exception as error:
            failure = as_reportable(self._node, error)
            cancel.cancel(failure.code, failure.message)
            return response
        # Read the remaining time before the joints, so that zero time left means an arm at rest.
        response.left_s = inbox.put(chunk, scene)
        sample = arm.feed.last
        assert sample is not None
        response.following, response.arm = True, self._publisher.publish_state()
        response.stamp_s, response.joints_rad = sample.stamp_s, sample.joints_rad.tolist()
        response.joint_names = list(arm.profile.joint_names)
        response.max_opening_m = arm.profile.gripper.max_opening_m
        return response


def _chunk_from_message(message: msg.Chunk) -> Chunk:
    """Convert a chunk. Positions that do not divide into rows stay 1-D, and are rejected later."""
    positions, rows = np.array(message.positions_rad, dtype=np.float64), len(message.grips)
    if rows and not positions.size % rows:
        positions = positions.reshape(rows, -1)
    return Chunk(
        joint_names=tuple(message.joint_names),
        observed_s=message.observed_s,
        origin_rad=np.array(message.origin_rad, dtype=np.float64),
        period_s=message.period_s,
        positions_rad=positions,
        grips=np.array(message.grips, dtype=bool),
    )
