"""Subscribes to a ROS RGB-D camera, and returns a fresh, synchronised frame on request.

The camera may run freely, or take one frame for each message on a trigger topic.
"""

import struct
import threading
import time
from collections import deque
from functools import partial

import cv2
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.ros.primitives import image_from_message
from edge_vla_perception.cameras.frame import Frame, make_frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.parameters import CameraParameters

_QUEUE_LENGTH = 6
_RETRIGGER_S = 1.5  # A trigger that has brought no frame by then is sent again.
_POLL_S = 0.1
# A stamp further than this behind or ahead of the node's clock comes from another clock.
_MAX_LAG_S, _MAX_LEAD_S = 600.0, 2.0
# The longest pause of the subscriptions. It is far below _MAX_LAG_S, so that a frame queued during
# a pause is not reported as a clock mismatch.
_MAX_PAUSE_S = 60.0
_TO_RGB = {
    "rgb8": None,
    "bgr8": cv2.COLOR_BGR2RGB,
    "rgba8": cv2.COLOR_RGBA2RGB,
    "bgra8": cv2.COLOR_BGRA2RGB,
    "mono8": cv2.COLOR_GRAY2RGB,
}
_DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1")

_StampedMessage = tuple[float, bytes]  # A stamp in seconds, and the serialised message.


class _PausableGroup(ReentrantCallbackGroup):  # type: ignore[misc]
    """A callback group that the executor skips while it is paused, which saves copying images."""

    paused_until = 0.0

    def can_execute(self, entity: object) -> bool:
        return time.monotonic() >= self.paused_until


class _Topic:
    """The last few messages of one topic, in serialised form."""

    def __init__(self, arrival: threading.Condition) -> None:
        self.messages = deque[_StampedMessage](maxlen=_QUEUE_LENGTH)
        self.received_at: float | None = None
        self._arrival = arrival

    def on_message(self, data: bytes) -> None:
        # In CDR, byte 1 gives the byte order, and the header's stamp starts at byte 4.
        seconds, nanoseconds = struct.unpack_from("<iI" if data[1] & 1 else ">iI", data, 4)
        with self._arrival:
            self.messages.append((seconds + nanoseconds * 1e-9, data))
            self.received_at = time.monotonic()
            self._arrival.notify_all()


class CameraStream:
    """Subscribes to a camera's topics, and decodes only the frames that it returns."""

    def __init__(self, node: Node, parameters: CameraParameters) -> None:
        self._node = node
        self._parameters = parameters
        self._arrival = threading.Condition()
        self._color, self._depth, self._info = (_Topic(self._arrival) for _ in range(3))
        self._group = _PausableGroup()
        self._request_lock = threading.Lock()
        qos = QoSProfile(depth=2, reliability=ReliabilityPolicy[parameters.reliability.upper()])
        subscribe = partial(node.create_subscription, callback_group=self._group, raw=True)
        self._subscriptions = {
            self._color: subscribe(Image, parameters.color_topic, self._color.on_message, qos),
            self._depth: subscribe(Image, parameters.depth_topic, self._depth.on_message, qos),
            self._info: subscribe(CameraInfo, parameters.info_topic, self._info.on_message, qos),
        }
        trigger_topic = parameters.trigger_topic
        self._trigger = node.create_publisher(Bool, trigger_topic, 1) if trigger_topic else None
        self._trigger_outstanding = False  # Whether an earlier trigger's frame may still arrive.

    def close(self) -> None:
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)
        if self._trigger:
            self._node.destroy_publisher(self._trigger)

    def next_frame(self, cancel: CancelToken) -> tuple[Frame, str]:
        """Wait for a frame taken after this call, and return it with its optical frame's name.

        It blocks, so keep it off the executor's thread.

        Raises:
            EdgeVlaError: ``STALE_CAMERA``, ``CLOCK_MISMATCH``, ``BAD_FRAME`` or the token's reason.
        """
        with self._request_lock:
            return self._next_frame(cancel)

    def _next_frame(self, cancel: CancelToken) -> tuple[Frame, str]:
        requested_s, started_at = self._now_s(), time.monotonic()
        timeout_s = self._parameters.timeout_s
        trigger_count, next_trigger_at = 0, 0.0
        may_be_stale = self._trigger_outstanding
        # Do not trigger after a pause: an old, queued frame would be mistaken for the response.
        may_trigger = not self._resume()
        with self._arrival:
            self._clear_images()
            while True:
                cancel.raise_if_cancelled()
                pair = self._newest_pair()
                if pair and trigger_count and may_be_stale:  # Discard the frame and trigger again.
                    self._clear_images()
                    may_be_stale, trigger_count, next_trigger_at = False, 0, 0.0
                elif pair and (trigger_count or self._is_after(pair[0][0], requested_s)):
                    self._trigger_outstanding = trigger_count > 1
                    break
                if time.monotonic() > started_at + timeout_s:
                    raise EdgeVlaError(ErrorCode.STALE_CAMERA, self._timeout_message())
                if may_trigger and time.monotonic() >= next_trigger_at and self._send_trigger():
                    trigger_count, next_trigger_at = (
                        trigger_count + 1,
                        time.monotonic() + _RETRIGGER_S,
                    )
                    self._trigger_outstanding = True
                    timeout_s = self._parameters.triggered_timeout_s
                self._arrival.wait(_POLL_S)
            info = self._info.messages[-1][1]
        if not trigger_count:  # The camera runs freely, so ignore it until the next request.
            self._group.paused_until = time.monotonic() + _MAX_PAUSE_S
        return _decode(pair[0], pair[1][1], info, self._parameters.depth_scale_m)

    def _resume(self) -> bool:
        """Resume the subscriptions, and return whether they were paused."""
        was_paused = not self._group.can_execute(self)
        self._group.paused_until = 0.0
        if was_paused and self._node.executor:
            self._node.executor.wake()
        return was_paused

    def _now_s(self) -> float:
        return float(self._node.get_clock().now().nanoseconds * 1e-9)

    def _clear_images(self) -> None:
        self._color.messages.clear()
        self._depth.messages.clear()

    def _send_trigger(self) -> bool:
        """Request a frame, and return whether a camera is subscribed to the trigger topic."""
        if not self._trigger or not self._trigger.get_subscription_count():
            return False
        self._trigger.publish(Bool(data=True))
        return True

    def _newest_pair(self) -> tuple[_StampedMessage, _StampedMessage] | None:
        """The newest colour and depth images whose stamps match, once there is a calibration."""
        depths = self._depth.messages
        for color in reversed(self._color.messages) if depths and self._info.messages else ():
            gaps_s = [abs(stamp_s - color[0]) for stamp_s, _ in depths]
            if min(gaps_s) <= self._parameters.sync_tolerance_s:
                return color, depths[gaps_s.index(min(gaps_s))]
        return None

    def _is_after(self, stamp_s: float, requested_s: float) -> bool:
        """Whether a frame was taken after a request. Raise if its stamp is from another clock."""
        now_s = self._now_s()
        if not -_MAX_LEAD_S < now_s - stamp_s < _MAX_LAG_S:
            raise EdgeVlaError(
                ErrorCode.CLOCK_MISMATCH,
                f"'{self._parameters.color_topic}' is stamped {stamp_s:.1f} s, but the perception "
                f"node's clock reads {now_s:.1f} s. Set use_sim_time alike on every node, or "
                "synchronise the machines' clocks.",
            )
        return stamp_s >= requested_s

    def _timeout_message(self) -> str:
        """Say why no usable frame arrived, and what to do about it."""
        for topic, subscription in self._subscriptions.items():
            name = subscription.topic_name
            if topic.messages:
                continue
            if topic.received_at is not None:
                age_s = time.monotonic() - topic.received_at
                return (
                    f"The last message on '{name}' is {age_s:.1f} s old. "
                    "Check that the camera is running, and that a simulator is not paused."
                )
            publishers = self._node.get_publishers_info_by_topic(name)
            if self._parameters.reliability == "reliable" and any(
                each.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for each in publishers
            ):
                return (
                    f"'{name}' is published as best effort, which a reliable subscription cannot "
                    "receive. Set camera.reliability to best_effort."
                )
            return (
                f"Nothing has come on '{name}', which has {len(publishers)} publishers. "
                "Start the camera, or correct the camera's topic parameters."
            )
        color_s, depth_s = self._color.messages[-1][0], self._depth.messages[-1][0]
        if self._newest_pair() is None:
            return (
                f"Colour and depth are stamped {abs(color_s - depth_s):.3f} s apart. Have the "
                "driver synchronise them, or raise camera.sync_tolerance_s."
            )
        return (
            f"The newest frame on '{self._parameters.color_topic}' is "
            f"{self._now_s() - color_s:.1f} s old. Check the camera's driver and its clock."
        )


def _decode(
    stamped_color: _StampedMessage, depth_data: bytes, info_data: bytes, depth_scale_m: float
) -> tuple[Frame, str]:
    color, depth = (deserialize_message(data, Image) for data in (stamped_color[1], depth_data))
    info = deserialize_message(info_data, CameraInfo)
    try:
        for name, image, allowed in ("colour", color, _TO_RGB), ("depth", depth, _DEPTH_ENCODINGS):
            if image.encoding not in allowed:
                raise InputError(
                    f"The {name} image is encoded as '{image.encoding}'. "
                    f"Use a topic that has {', '.join(allowed)}."
                )
        lens = Lens.from_calibration(
            info.width, info.height, list(info.k), info.distortion_model, list(info.d)
        )
        rgb = image_from_message(color)
        if rgb.size and (conversion := _TO_RGB[color.encoding]) is not None:
            rgb = cv2.cvtColor(rgb, conversion)
        frame = make_frame(rgb, image_from_message(depth), lens, stamped_color[0], depth_scale_m)
    except InputError as error:
        raise EdgeVlaError(ErrorCode.BAD_FRAME, error.message) from error
    return frame, color.header.frame_id
