"""Where an object goes for a corner, an edge, a side or the centre of the table or of a target."""

import numpy as np
import shapely
from shapely.geometry import Point, Polygon
from shapely.ops import nearest_points

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis import areas
from edge_vla_common.types.description import Region
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.viewpoints import parts_of, visible_table
from edge_vla_reasoning.refusals import not_understood

_RIM_FRACTION = 0.2  # Of the visible table's width. An arm often cannot reach into this rim.
_WELL_INSIDE_M = 0.04  # A thing that is nearer a side's or a corner's border is not clearly in it.
_CENTRE_RADIUS_M = 0.07  # The middle of the table, for up to `_MAX_IN_CENTRE` things.
_MAX_IN_CENTRE = 4
_WALL_ROOM_M = 0.012  # A container's wall, and a gap beside it.
_FINGER_ROOM_M = 0.012


def working_part(scene: Scene) -> Polygon:
    """The visible table without its rim: where an object is put if the words leave a choice."""
    table = visible_table(scene)
    sides_m = np.linalg.norm(np.diff(table.oriented_envelope.exterior.coords, axis=0), axis=1)
    return table.buffer(-_RIM_FRACTION * sides_m.min()) or table


def room_on(target: Entity, thing: Entity) -> Polygon:
    """Where a thing's centre can be, with the thing on or in the target and not over its edge."""
    inset_m = float(thing.size_m[:2].min()) / 2 + _WALL_ROOM_M * target.is_hollow
    return target.outline.buffer(-inset_m) | areas.around(target.center_m[:2])


def of_table(region: Region, count: int, scene: Scene) -> tuple[shapely.Geometry, list[FloatArray]]:
    """The area for ``count`` things in a region of the table, and its preferred points."""
    parts = _parts(visible_table(scene), region, scene)
    preferred_m = _nearest_to_middles(working_part(scene), parts)
    if region.part in ("side", "corner"):
        parts = [each.buffer(-_WELL_INSIDE_M) or each for each in parts]
    elif region.part == "centre" and count <= _MAX_IN_CENTRE:
        parts = [each & areas.disc(each.centroid.coords[0], _CENTRE_RADIUS_M) for each in parts]
    return shapely.union_all(parts), preferred_m


def whole_of_table(region: Region, scene: Scene) -> shapely.Geometry:
    """All of a region of the table, for a place that a landmark narrows down."""
    return shapely.union_all(_parts(visible_table(scene), region, scene))


def other_side(thing: Entity, scene: Scene) -> Region:
    """The left or the right half of the table, whichever is farther from the thing."""
    centre, table = Point(thing.center_m[:2]), visible_table(scene)
    halves = (Region("side", ("left",)), Region("side", ("right",)))
    return max(halves, key=lambda each: _parts(table, each, scene)[0].distance(centre))


def of_target(
    region: Region, target: Entity, thing: Entity, count: int, scene: Scene
) -> tuple[shapely.Geometry, list[FloatArray]]:
    """Like `of_table`, for a region of what the things go on or in."""
    room, parts = room_on(target, thing), _parts(target.outline, region, scene)
    # A large thing cannot get its centre into a small target's corner, but can touch that corner.
    shape = shapely.union_all([*parts, *parts_of(room.convex_hull, region, scene)])
    if region.part == "centre" and count > 1:
        shape = shape.buffer(areas.radius_of(thing) + _FINGER_ROOM_M)
    return shape & room, _nearest_to_middles(room, parts)


def words_for(region: Region) -> str:
    """A region as a place in a message, such as "in the back left corner"."""
    sides = sorted(region.sides, key=lambda side: side in ("left", "right"))
    preposition = {"side": "on", "edge": "at"}.get(region.part, "in")
    if region.part == "centre":
        return " ".join(["in the middle", *sides])
    is_one = len(sides) >= (2 if region.part == "corner" else 1)
    article = "the" if is_one else "an" if region.part == "edge" else "a"
    return " ".join([preposition, article, *sides, region.part])


def _parts(surface: Polygon, region: Region, scene: Scene) -> list[Polygon]:
    if parts := parts_of(surface, region, scene):
        return parts
    raise not_understood(f"No place is both {' and '.join(region.sides)}.")


def _nearest_to_middles(within: Polygon, parts: list[Polygon]) -> list[FloatArray]:
    return [np.array(nearest_points(within, each.centroid)[0].coords[0]) for each in parts]
