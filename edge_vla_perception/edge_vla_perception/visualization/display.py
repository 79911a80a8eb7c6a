"""Publishes the annotated image and the RViz markers of the latest scene."""

from geometry_msgs.msg import Vector3
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from edge_vla_common.ros import names, primitives, qos
from edge_vla_common.ros.primitives import pose_to_message
from edge_vla_common.types.scene import Scene
from edge_vla_perception.visualization.annotation import KIND_COLORS, annotate

_LABEL_HEIGHT_M = 0.025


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
        """Publish the pending image and markers. Call it periodically, for late subscribers."""
        if self._pending_image and self._images.get_subscription_count():
            scene, self._pending_image = self._pending_image, None
            image = primitives.image_to_message(annotate(scene), "rgb8")
            image.header.stamp = primitives.time_to_message(scene.stamp_s)
            image.header.frame_id = self._optical_frame
            self._images.publish(image)
        if self._pending_markers and self._markers.get_subscription_count():
            scene, self._pending_markers = self._pending_markers, None
            self._markers.publish(_markers_of(scene))


def _markers_of(scene: Scene) -> MarkerArray:
    """Replace all earlier markers with a box and a label per entity. Hidden entities are faint."""
    # Leave the stamp zero, so that RViz uses the latest transform and a still scene never expires.
    header = Header(frame_id=scene.frame_id)
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for entity in scene.entities:
        red, green, blue = (value / 255 for value in KIND_COLORS[entity.kind])
        x, y, z = entity.size_m.tolist()
        box = Marker(
            header=header,
            ns="boxes",
            id=entity.id,
            type=Marker.CUBE,
            pose=pose_to_message(entity.entity_to_base),
            scale=Vector3(x=x, y=y, z=z),
            color=ColorRGBA(r=red, g=green, b=blue, a=0.7 if entity.visible_fraction else 0.2),
        )
        label = Marker(
            header=header,
            ns="labels",
            id=entity.id,
            type=Marker.TEXT_VIEW_FACING,
            text=f"#{entity.id}",
            pose=pose_to_message(entity.entity_to_base),
            scale=Vector3(z=_LABEL_HEIGHT_M),
            color=ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0),
        )
        label.pose.position.z = entity.top_z_m + _LABEL_HEIGHT_M
        markers += [box, label]
    return MarkerArray(markers=markers)
