"""Publishes obstacle points on request, so that the control node can monitor the arm's path."""

import threading

from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Bool, Empty

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.ros import names, primitives
from edge_vla_common.ros.goals import as_reportable
from edge_vla_common.types.scene import DepthImage, Scene
from edge_vla_perception.cameras.frame import depth_in_metres
from edge_vla_perception.cameras.obstacle_points import obstacle_points
from edge_vla_perception.cameras.stream import CameraStream
from edge_vla_perception.parameters import CameraParameters

_WARNING_PERIOD_S = 10.0


class ObstacleScanner:
    """Publishes one cloud for each request, from the coarse depth stream if the camera has one.

    It serves requests between `start` and `stop`. Call the methods on the executor's thread.
    """

    def __init__(self, node: Node, parameters: CameraParameters, camera: CameraStream) -> None:
        self.scene: Scene | None = None
        """The latest observation, which gives the camera's corrected pose."""
        self._node, self._camera, self._depth_scale_m = node, camera, parameters.depth_scale_m
        self._cloud_publisher = node.create_publisher(PointCloud2, names.OBSTACLE_POINTS_TOPIC, 1)
        self._trigger_publisher = node.create_publisher(Bool, parameters.coarse_trigger_topic, 1)
        self._coarse_subscription = node.create_subscription(
            Image, parameters.coarse_depth_topic, self._on_coarse_depth, 1
        )
        self._request_subscription = None
        self._worker: threading.Thread | None = None

    def start(self, cancel: CancelToken) -> None:
        if self._request_subscription is None and not cancel.cancelled:
            self._request_subscription = self._node.create_subscription(
                Empty, names.OBSTACLE_REQUEST_TOPIC, lambda _: self._on_request(cancel), 1
            )

    def stop(self) -> None:
        if self._request_subscription is not None:
            self._node.destroy_subscription(self._request_subscription)
        self._request_subscription = None

    def close(self) -> None:
        self.stop()
        self._node.destroy_subscription(self._coarse_subscription)
        self._node.destroy_publisher(self._trigger_publisher)
        self._node.destroy_publisher(self._cloud_publisher)

    def _on_request(self, cancel: CancelToken) -> None:
        if self._trigger_publisher.get_subscription_count():
            self._trigger_publisher.publish(Bool(data=True))
        elif not (self._worker and self._worker.is_alive()):
            self._worker = threading.Thread(target=self._scan_frame, args=(cancel,), daemon=True)
            self._worker.start()

    def _on_coarse_depth(self, image: Image) -> None:
        try:
            depth_m = depth_in_metres(primitives.image_from_message(image), self._depth_scale_m)
            self._publish(depth_m, primitives.seconds_of(image.header.stamp))
        except Exception as error:
            self._warn(error)

    def _scan_frame(self, cancel: CancelToken) -> None:
        try:
            frame, _ = self._camera.next_frame(cancel)
            self._publish(frame.depth_m, frame.stamp_s)
        except Exception as error:
            if not cancel.cancelled:
                self._warn(error)

    def _publish(self, depth_m: DepthImage, stamp_s: float) -> None:
        if scene := self.scene:
            cloud = primitives.cloud_to_message(
                obstacle_points(depth_m, scene.camera, scene.table_z_m, scene.surfaces[1:])
            )
            cloud.header.stamp = primitives.time_to_message(stamp_s)
            cloud.header.frame_id = scene.frame_id
            self._cloud_publisher.publish(cloud)

    def _warn(self, error: Exception) -> None:
        """Log why there is no cloud. Without clouds, the control node halts the arm."""
        self._node.get_logger().warning(
            f"Cannot watch the arm's path. {as_reportable(self._node, error).message}",
            throttle_duration_sec=_WARNING_PERIOD_S,
        )
