"""Relay Gazebo's joint states and camera frames to the topics that are bridged to ROS.

Gazebo publishes joint states at every physics step, and ``ros_gz_bridge`` cannot throttle them. The
relay throttles them, withholds frames while a scene is built, adds depth noise and injects faults.
"""

import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from edge_vla_sim.commands import Overrides
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.transport import GazeboNode, message, seconds_of
from edge_vla_sim.worlds.depth_noise import add_depth_noise

_MOVING_HZ = 100  # The rate of joint states while the robot moves.
_MOVING_PERIOD_S = 0.009  # In simulated time, so that a slow simulation is not loaded further.
_IDLE_PERIOD_S = 0.1
_CLOCK_PERIOD_S = 0.05
_STILL_SPEED = 0.002  # The joint speed, in rad/s or m/s, below which the robot has stopped.
_LINGER_S = 0.3  # The robot still counts as moving for this long after it stops.
# Gazebo loses a trigger that arrives as it finishes a frame. Simulated time pauses during
# rendering, so a frame still missing after this much simulated time is requested again.
_LOST_TRIGGER_S = 0.25
_FRAME_PARTS = (
    (topics.CAMERA_INFO, "camera_info", "CameraInfo"),
    (topics.COLOR, "image", "Image"),
    (topics.DEPTH, "depth_image", "Image"),
)


class Relay:
    """Throttles joint states and the clock, and forwards frames after `open_camera`."""

    def __init__(
        self, node: GazeboNode, real_time_factor: float, on_motion_change: Callable[[], None]
    ) -> None:
        self.joint_state: Any = None
        self.is_moving = False
        self.overrides = Overrides()
        self.withheld = 0  # The number of frames and joint states that overrides have dropped.
        self._on_motion_change = on_motion_change
        self._lock = threading.Lock()
        self._is_frame_wanted = False
        self._open_from_s = self._retrigger_at_s = math.inf
        self._frame: dict[str, Any] = {}
        self._noise_rng: np.random.Generator | None = None
        self._joints_sent_wall_s = self._clock_sent_wall_s = -math.inf
        self._last_motion_sim_s = self._joints_sent_sim_s = -math.inf
        self._joints = node.advertise(topics.JOINT_STATES, "Model")
        self._clock = node.advertise(topics.CLOCK, "Clock")
        self._trigger = node.advertise(f"{topics.SENSOR}/trigger", "Boolean")
        rate_hz = round(_MOVING_HZ * min(max(real_time_factor, 1), 2))
        node.subscribe(topics.EVERY_JOINT_STATE, "Model", self._on_joint_state, rate_hz)
        node.subscribe(topics.TRIGGER, "Boolean", self._on_trigger)
        self._coarse_trigger = node.advertise(f"{topics.COARSE_SENSOR}/trigger", "Boolean")
        self._coarse_depth = node.advertise(topics.COARSE_DEPTH, "Image")
        node.subscribe(topics.COARSE_TRIGGER, "Boolean", self._on_coarse_trigger)
        node.subscribe(f"{topics.COARSE_SENSOR}/image", "Image", self._on_coarse_depth)
        self._frame_publishers = {}
        for topic, source, type_name in _FRAME_PARTS:
            self._frame_publishers[topic] = node.advertise(topic, type_name)
            node.subscribe(
                f"{topics.SENSOR}/{source}", type_name, partial(self._on_frame_part, topic)
            )

    def close_camera(self) -> None:
        """Hold frames back until `open_camera`."""
        with self._lock:
            self._open_from_s = math.inf

    def open_camera(self, depth_noise_seed: int | None) -> None:
        """Forward frames again. If one was requested while the camera was closed, render it now."""
        with self._lock:
            self._noise_rng = None
            if depth_noise_seed is not None:
                self._noise_rng = np.random.default_rng(depth_noise_seed)
            self._open_from_s = seconds_of(self.joint_state.header.stamp)
            is_wanted, self._is_frame_wanted = self._is_frame_wanted, False
        if is_wanted:
            self._render()

    def _render(self) -> None:
        self._retrigger_at_s = seconds_of(self.joint_state.header.stamp) + _LOST_TRIGGER_S
        self._trigger.publish(message("Boolean", data=True))

    def _on_trigger(self, _: Any) -> None:
        if self.overrides.camera_dead:
            self.withheld += 1
            return
        with self._lock:
            is_open = math.isfinite(self._open_from_s)
            self._is_frame_wanted = not is_open
        if is_open:
            self._render()

    def _on_frame_part(self, topic: str, part: Any) -> None:
        """Forward colour, depth and camera info together, unless they predate the current scene."""
        self._frame[topic] = part
        stamps = [seconds_of(each.header.stamp) for each in self._frame.values()]
        if len(stamps) < len(_FRAME_PARTS) or len(set(stamps)) > 1:
            return
        frame, self._frame = self._frame, {}
        if stamps[0] < self._open_from_s:
            return
        self._retrigger_at_s = math.inf
        self._add_noise(frame[topics.DEPTH])
        for name, publisher in self._frame_publishers.items():
            publisher.publish(frame[name])

    def _on_coarse_trigger(self, trigger: Any) -> None:
        """Forward a trigger. A lost trigger is not resent, since several arrive each second."""
        if self.overrides.camera_dead:
            self.withheld += 1
        else:
            self._coarse_trigger.publish(trigger)

    def _on_coarse_depth(self, image: Any) -> None:
        if seconds_of(image.header.stamp) >= self._open_from_s:
            self._add_noise(image)
            self._coarse_depth.publish(image)

    def _add_noise(self, image: Any) -> None:
        if (noise := self._noise_rng) is not None:
            depth = np.frombuffer(image.data, np.float32).reshape(image.height, image.width)
            image.data = add_depth_noise(depth, noise).tobytes()

    def _on_joint_state(self, state: Any) -> None:
        self.joint_state = state
        now, stamp_s = time.monotonic(), seconds_of(state.header.stamp)
        if stamp_s > self._retrigger_at_s:
            self._retrigger_at_s = math.inf
            self._on_trigger(None)
        if any(abs(joint.axis1.velocity) > _STILL_SPEED for joint in state.joint):
            self._last_motion_sim_s = stamp_s
        if self.is_moving != (stamp_s - self._last_motion_sim_s < _LINGER_S):
            self.is_moving = not self.is_moving
            self._on_motion_change()
        is_due = self.is_moving and stamp_s - self._joints_sent_sim_s >= _MOVING_PERIOD_S
        if not is_due and now - self._joints_sent_wall_s < _IDLE_PERIOD_S:
            return
        self._joints_sent_wall_s, self._joints_sent_sim_s = now, stamp_s
        if now - self._clock_sent_wall_s >= _CLOCK_PERIOD_S:
            self._clock_sent_wall_s = now
            self._clock.publish(message("Clock", sim=state.header.stamp))
        if self.overrides.joints_frozen:
            self.withheld += 1
        else:
            self._joints.publish(state)
