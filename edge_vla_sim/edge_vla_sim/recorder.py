"""Record video from the side camera of a simulator that was started with ``--video``."""

import math
import threading
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Picture
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.transport import GazeboNode, message, seconds_of

_TIMEOUT_S = 60.0
_RETRIGGER_S = 1.0
_STILL_SPEED = 0.01  # The joint speed, in rad/s or m/s, below which no frame is recorded.


@dataclass(frozen=True, eq=False)
class VideoFrame:
    """An RGB picture and its simulated time."""

    time_s: float
    picture: Picture


class SideRecorder:
    """A context manager that takes a frame on entry, on a clean exit, and while the robot moves.

    Frames are scheduled in simulated time, which pauses during rendering. A request does not wait
    for the previous frame, because Gazebo loses a trigger that arrives as it finishes a frame.
    """

    def __init__(self, frames_per_second: float = 10.0, max_frames: int = 600) -> None:
        self.frames: list[VideoFrame] = []
        self._period_s, self._max_frames = 1 / frames_per_second, max_frames
        self._due_s = -math.inf
        self._arrived = threading.Event()
        self._node = GazeboNode()
        self._trigger = self._node.advertise(f"{topics.SIDE_CAMERA}/trigger", "Boolean")

    def __enter__(self) -> "SideRecorder":
        self._node.subscribe(f"{topics.SIDE_CAMERA}/image", "Image", self._on_image)
        if not self._take_frame():
            self._node.close()
            raise EdgeVlaError(
                ErrorCode.TIMEOUT,
                "The side camera sends no frames. Start the simulator with --video.",
            )
        self._node.subscribe(topics.JOINT_STATES, "Model", self._on_joints)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self._take_frame()
        finally:
            self._node.close()

    def _take_frame(self) -> bool:
        deadline = time.monotonic() + _TIMEOUT_S
        while time.monotonic() < deadline:
            self._request_frame()
            if self._arrived.wait(_RETRIGGER_S):
                return True
        return False

    def _request_frame(self) -> None:
        self._arrived.clear()
        self._trigger.publish(message("Boolean", data=True))

    def _on_joints(self, state: Any) -> None:
        now_s = seconds_of(state.header.stamp)
        if now_s < self._due_s or len(self.frames) >= self._max_frames:
            return
        if any(abs(joint.axis1.velocity) > _STILL_SPEED for joint in state.joint):
            is_late = now_s - self._due_s > self._period_s
            self._due_s = (now_s if is_late else self._due_s) + self._period_s
            self._request_frame()

    def _on_image(self, image: Any) -> None:
        picture = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)
        self.frames.append(VideoFrame(seconds_of(image.header.stamp), picture))
        self._arrived.set()
