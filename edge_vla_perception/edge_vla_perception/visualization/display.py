"""What perception shows to people: the annotated image and the markers."""

from rclpy.node import Node
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from edge_vla_common.ros import names, primitives, qos
from edge_vla_common.types.scene import Scene
from edge_vla_perception.visualization.annotation import annotate
from edge_vla_perception.visualization.markers import scene_to_markers


class Display:
    """Draws a scene only once someone subscribes. For the executor's thread."""

    def __init__(self, node: Node) -> None:
        self._pictures = node.create_publisher(Image, names.ANNOTATED_IMAGE_TOPIC, qos.LATEST)
        self._markers = node.create_publisher(MarkerArray, names.ENTITY_MARKERS_TOPIC, qos.LATEST)
        self._undrawn: Scene | None = None
        self._unmarked: Scene | None = None
        self._optical_frame = ""

    def show(self, scene: Scene, optical_frame: str) -> None:
        self._undrawn = self._unmarked = scene
        self._optical_frame = optical_frame
        self.serve_subscribers()

    def serve_subscribers(self) -> None:
        """Call it now and then, for those who come late."""
        if self._undrawn and self._pictures.get_subscription_count():
            scene, self._undrawn = self._undrawn, None
            picture = primitives.image_to_message(annotate(scene), "rgb8")
            picture.header.stamp = primitives.time_to_message(scene.stamp_s)
            picture.header.frame_id = self._optical_frame
            self._pictures.publish(picture)
        if self._unmarked and self._markers.get_subscription_count():
            scene, self._unmarked = self._unmarked, None
            self._markers.publish(scene_to_markers(scene))
