"""Runs the real perception node against a camera that publishes synthetic frames."""

import os
import queue
import time
import uuid
from contextlib import contextmanager

import numpy as np
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool
from synthetic_table import Solid, card, glyph, render
from visualization_msgs.msg import MarkerArray

from edge_vla_common.ros import conversions, primitives, qos
from edge_vla_common.ros.calls import ServiceCaller
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.ros.threads import on_executor
from edge_vla_interfaces import msg
from edge_vla_interfaces.srv import Observe
from edge_vla_perception.node import PerceptionNode

PATIENCE_S = 60
CARD = card((0.6, 0.1), glyph("7"))
BEFORE = render([CARD, Solid((0.45, -0.15))])
AFTER = render([CARD, Solid((0.6, 0.1), bottom=0.001)])


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class FakeCamera(Node):
    """Publishes ``frame`` on a trigger or on a timer, and is the node's client."""

    def __init__(self, *, triggered=True, profile=2, **options):
        super().__init__("camera", **options)
        self.frame, self.running, self.stamp_s, self.triggers_to_lose = BEFORE, True, None, 0
        self.depth_scale, self.like_kinect = 1, False
        self.outputs = [
            self.create_publisher(kind, f"camera/{topic}", profile)
            for kind, topic in (
                (Image, "color/image_raw"),
                (Image, "depth/image_raw"),
                (CameraInfo, "camera_info"),
            )
        ]
        if triggered:
            self.create_subscription(Bool, "camera/trigger", lambda _: self.shoot(), 5)
        else:
            self.create_timer(0.2, self.shoot)
        self.scenes, self.pictures, self.markers = queue.Queue(), queue.Queue(), queue.Queue()
        self.create_subscription(msg.Scene, "scene", self.scenes.put, qos.LATEST)
        self.caller = ServiceCaller(self, Observe, "observe")

    def watch_display(self):
        self.create_subscription(Image, "annotated_image", self.pictures.put, qos.LATEST)
        self.create_subscription(MarkerArray, "entity_markers", self.markers.put, qos.LATEST)

    def shoot(self):
        self.triggers_to_lose -= 1
        if not self.running or self.triggers_to_lose >= 0:
            return
        rgb, depth = self.frame.rgb, self.frame.depth_m * self.depth_scale
        images = [(rgb, "rgb8"), (depth, "32FC1")]
        if self.like_kinect:
            images = [(rgb[..., [2, 1, 0, 0]], "bgra8"), (np.round(depth * 1000), "16UC1")]
        messages = [primitives.image_to_message(*each) for each in images]
        messages.append(primitives.intrinsics_to_message(self.frame.intrinsics))
        stamp = primitives.time_to_message(self.stamp_s or time.time())
        for output, message in zip(self.outputs, messages, strict=True):
            message.header.stamp, message.header.frame_id = stamp, "camera_optical_frame"
            output.publish(message)

    def observe(self, **fields):
        until(self.caller.is_ready)
        return self.caller.call(Observe.Request(**fields), PATIENCE_S)

    def scene(self):
        return conversions.scene_from_message(self.observe().scene)


@contextmanager
def running_node(parameters=(), **camera_options):
    """An active perception node and its `FakeCamera`, in a namespace of their own."""
    with private_context() as context:
        options = {"context": context, "namespace": f"/p{os.getpid()}_{uuid.uuid4().hex}"}
        values = {"watch_period_s": 0.0, "camera.timeout_s": 30.0, **dict(parameters)}
        overrides = [Parameter(name, value=value) for name, value in values.items()]
        node = PerceptionNode(parameter_overrides=overrides, **options)
        camera = FakeCamera(**camera_options, **options)
        node.trigger_configure()
        with spinning(node, camera):
            try:
                on_executor(node, node.trigger_activate).result(PATIENCE_S)
                yield node, camera
            finally:
                on_executor(node, node.halt).result(PATIENCE_S)
                until(node.is_idle)
