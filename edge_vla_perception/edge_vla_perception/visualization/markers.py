"""Converts a scene's entities to RViz markers."""

from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from edge_vla_common.ros.primitives import pose_to_message
from edge_vla_common.types.scene import Scene
from edge_vla_perception.visualization.annotation import KIND_COLORS

_LABEL_HEIGHT_M = 0.025


def scene_to_markers(scene: Scene) -> MarkerArray:
    """Replace all earlier markers with a box and a label per entity. Hidden entities are faint."""
    # With no stamp RViz uses the latest transform, so a still scene does not expire.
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
