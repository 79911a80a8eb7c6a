"""The geometry of a step's place: its `Area` as a Shapely shape, and the common kinds of area."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.geometry import LineString, Point, Polygon
from shapely.geometry.base import BaseGeometry

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, make_transform, yaw_rotation
from edge_vla_common.types.plan import Area, Outline, Relation, Step
from edge_vla_common.types.scene import Entity, Scene

PRECISION_M = 0.007
"""How far a measured position may be from a stated one. The camera's error brings it to 1 cm."""
MIN_MOVE_M = 0.005
"""The camera cannot confirm a shorter move."""
MAX_DISTANCE_M = 3.0
"""No table is longer."""

_BETWEEN_HALF_WIDTHS_M = (0.02, 0.05)  # The limits of half the width of the strip between things.
_ARC_SEGMENTS = 8  # In a quarter circle.


def area_of(
    shape: BaseGeometry, preferred_m: Iterable[ArrayLike], origin_m: ArrayLike = (0.0, 0.0)
) -> Area:
    """A shape and its preferred points as an `Area`, whose origin is ``origin_m``."""

    def relative(points_m: ArrayLike) -> Outline:
        return tuple(map(tuple, (np.reshape(points_m, (-1, 2)) - origin_m).round(5).tolist()))

    rings = shapely.get_rings(shapely.get_parts(shape))
    return Area(
        outlines_m=tuple(relative(ring.coords[:-1]) for ring in rings),
        preferred_m=relative(np.array(list(preferred_m))),
    )


def shape_of(area: Area, origin_m: ArrayLike = (0.0, 0.0)) -> BaseGeometry:
    """An area in the base frame, given its origin."""
    polygons = (Polygon(np.add(each, origin_m)).buffer(0) for each in area.outlines_m)
    return reduce(shapely.symmetric_difference, polygons, Polygon())


def origin_of(step: Step, scene: Scene) -> FloatArray:
    """The origin of a step's area, in the base frame."""
    return scene.entity(step.target_id).center_m[:2] if step.has_target else np.zeros(2)


def avoided_by(step: Step) -> BaseGeometry:
    """What the footprint of a step's object must keep out of."""
    return shapely.union_all([Polygon(), *(Polygon(each).buffer(0) for each in step.avoid_m)])


def disc(center_m: ArrayLike, radius_m: float) -> Polygon:
    return Point(center_m).buffer(radius_m, _ARC_SEGMENTS)


def around(point_m: ArrayLike, move_m: float = np.inf) -> Polygon:
    """The area for a stated position. At the end of a short move, it excludes the move's start."""
    return disc(point_m, min(PRECISION_M, move_m / 2))


def in_cm(distance_m: float) -> str:
    return f"{100 * distance_m:.3g} cm"


def sector(
    apex_m: FloatArray, direction: FloatArray, half_angle_deg: float, radius_m: float
) -> Polygon:
    """The part of a disc that lies within an angle of a direction."""
    angles = np.arctan2(direction[1], direction[0]) + np.radians(half_angle_deg) * np.linspace(
        -1, 1, _ARC_SEGMENTS + 1
    )
    return Polygon([apex_m, *(apex_m + radius_m * np.array([np.cos(angles), np.sin(angles)]).T)])


def between(first: Entity, second: Entity) -> tuple[Polygon, FloatArray]:
    """The strip that joins two entities' centres, and the middle of the gap between them."""
    ends_m = np.array([first.center_m[:2], second.center_m[:2]])
    along = (ends_m[1] - ends_m[0]) / max(float(np.linalg.norm(ends_m[1] - ends_m[0])), 1e-6)
    across = np.array([-along[1], along[0]])
    narrower_m = min(np.ptp(each.footprint_m @ across) for each in (first, second))
    line = LineString(ends_m)
    strip = line.buffer(np.clip(narrower_m / 2, *_BETWEEN_HALF_WIDTHS_M), cap_style="flat")
    gap = line - first.outline - second.outline
    return strip, np.array((gap or line).centroid.coords[0])


def pictures_side(relation: Relation | None, scene: Scene) -> FloatArray | None:
    """The unit vector to the side that a relation names in the camera's image, if it names one."""
    right = scene.camera.rightward
    front = np.array([right[1], -right[0]])
    sides = {
        Relation.LEFT_OF: -right,
        Relation.RIGHT_OF: right,
        Relation.IN_FRONT_OF: front,
        Relation.BEHIND: -front,
    }
    return sides.get(relation) if relation else None


def radius_of(entity: Entity) -> float:
    """The distance from an entity's centre to the farthest corner of its footprint."""
    return float(np.linalg.norm(entity.footprint_m - entity.center_m[:2], axis=1).max())


def moved_to(entity: Entity, center_m: FloatArray, turn_rad: float = 0.0) -> Entity:
    """The entity at another x and y, turned about the vertical through its centre."""
    rotation = yaw_rotation(turn_rad)
    goal_m = np.array([*center_m, entity.center_m[2]])
    return entity.moved(make_transform(rotation, goal_m - rotation @ entity.center_m))


def is_in_view(outline_m: FloatArray, heights_m: Iterable[float], scene: Scene) -> bool:
    """Whether one camera's image holds all of an outline, at each of these heights."""
    points_m = np.array([(x, y, z_m) for z_m in heights_m for x, y in outline_m])
    for view in scene.views:
        pixels, image = view.camera.project(points_m), view.camera.intrinsics
        if ((pixels >= 0) & (pixels < (image.width, image.height))).all():
            return True
    return False


def require_on_visible_surface(placed: Entity, name: str, place_name: str, scene: Scene) -> None:
    """Raise ``NO_ROOM`` if an entity at its planned place would be out of view, or unsupported."""
    if not any(each.covers(placed.center_m) for each in scene.surfaces):
        problem = "be off the table"
    elif not is_in_view(placed.footprint_m, (placed.bottom_z_m, placed.top_z_m), scene):
        problem = "be out of the camera's view, where I cannot check that the place is free"
    else:
        return
    raise EdgeVlaError(ErrorCode.NO_ROOM, f"If I put {name} {place_name}, it would {problem}.")
