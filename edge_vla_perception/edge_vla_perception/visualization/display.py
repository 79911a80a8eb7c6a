"""Publishes the annotated image and the RViz markers of the latest scene."""

from rclpy.node import Node
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from edge_vla_common.ros import names, primitives, qos
from edge_vla_common.types.scene import Scene
from edge_vla_perception.visualization.annotation import annotate
from edge_vla_perception.visualization.markers import scene_to_markers


class Display:
    """Draws a scene only when a topic has a subscriber. Use it on the executor's thread."""

    def __init__(self, node: Node) -> None:
        self._images = node.create_publisher(Image, names.ANNOTATED_IMAGE_TOPIC, qos.LATEST)
        self._markers = node.create_publisher(MarkerArray, names.ENTITY_MARKERS_TOPIC, qos.LATEST)
        self._pending_image: Scene | None = None
        self._pending_markers: Scene | None = None
        self._optical_frame = ""

    def show(self, scene: Scene, optical_frame: str) -> None:
        self._pending_image = self._pending_markers = scene
        self._optical_frame = optical_frame
        self.publish_pending()

    def publish_pending(self) -> None:
        """Publish what is not yet published. Call it periodically, to serve late subscribers."""
        if self._pending_image and self._images.get_subscription_count():
            scene, self._pending_image = self._pending_image, None
            image = primitives.image_to_message(annotate(scene), "rgb8")
            image.header.stamp = primitives.time_to_message(scene.stamp_s)
            image.header.frame_id = self._optical_frame
            self._images.publish(image)
        if self._pending_markers and self._markers.get_subscription_count():
            scene, self._pending_markers = self._pending_markers, None
            self._markers.publish(scene_to_markers(scene))
