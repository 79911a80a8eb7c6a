"""Draws a plan as RViz markers."""

from collections.abc import Sequence

from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from edge_vla_common.scene_analysis.areas import origin_of
from edge_vla_common.types.plan import Relation, Step
from edge_vla_common.types.scene import Entity, Scene

_HOVER_M = 0.02
_POINTER_LENGTH_M = 0.1


def goal_markers(steps: Sequence[Step], scene: Scene) -> MarkerArray:
    """An arrow for each step: from its object to its place, or down onto its object."""
    markers = [Marker(action=Marker.DELETEALL)]
    for number, step in enumerate(steps, start=1):
        thing, target = scene.find(step.object_id), scene.find(step.target_id)
        if thing is None:
            continue
        ends = (
            [_above(thing, _HOVER_M), _above(target, _HOVER_M)]
            if target
            else [_above(thing, _HOVER_M + _POINTER_LENGTH_M), _above(thing, _HOVER_M)]
        )
        if step.area and step.area.preferred_m and (target or not step.has_target):
            x, y = (origin_of(step, scene) + step.area.preferred_m[0]).tolist()
            ends[1] = Point(x=x, y=y, z=ends[1].z)
            ends[0] = ends[0] if step.relation is Relation.IN_PLACE else _above(thing, _HOVER_M)
        arrow = Marker(
            ns="goals",
            id=number,
            type=Marker.ARROW,
            points=ends,
            scale=Vector3(x=0.008, y=0.02, z=0.03),
            color=ColorRGBA(r=1.0, g=0.55, b=0.0, a=1.0),
        )
        arrow.header.frame_id = scene.frame_id
        markers.append(arrow)
    return MarkerArray(markers=markers)


def _above(entity: Entity, height_m: float) -> Point:
    x, y, _ = entity.center_m.tolist()
    return Point(x=x, y=y, z=entity.top_z_m + height_m)
