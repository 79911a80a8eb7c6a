"""Collision solids and planar outlines, derived from an entity's box, footprint and points."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry import LineString, Polygon

from edge_vla_common.geometry.transforms import (
    FloatArray,
    Transform,
    transform_from_rpy,
)
from edge_vla_common.scene_analysis.shapes import bounding_sides_m
from edge_vla_common.types.scene import Entity
from edge_vla_common.types.solid import Shape, Solid

_RIM_BAND_M = 0.006  # Points this close to a container's top belong to its rim.
_THINNEST_WALL_M = 0.006  # A container's wall is assumed to be at least this thick.
_THINNEST_FLOOR_M = 0.004  # A container's floor is assumed to be at least this thick.


def heading(yaw_rad: float | FloatArray) -> FloatArray:
    """The unit vector in the plane at an angle, (2,), or at each of n angles, (2, n)."""
    return np.array([np.cos(yaw_rad), np.sin(yaw_rad)])


def corners(polygon: Polygon) -> FloatArray:
    return np.array(polygon.exterior.coords)[:-1]


def hull(points_m: FloatArray) -> Polygon:
    """The convex hull seen from above. It has no area if the points are collinear."""
    return LineString(points_m[:, :2]).convex_hull


def rectangle(center_m: FloatArray, yaw_rad: float, size_m: tuple[float, float]) -> Polygon:
    along, across = heading(yaw_rad) * size_m[0] / 2, heading(yaw_rad + np.pi / 2) * size_m[1] / 2
    return Polygon(center_m + np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) @ [along, across])


def is_round(entity: Entity) -> bool:
    radii = np.linalg.norm(entity.footprint_m - entity.center_m[:2], axis=1)
    return bool(entity.outline.area > 0.8 * np.pi * radii.max() ** 2)


def is_irregular(entity: Entity) -> bool:
    """Whether an entity leaves much of its bounding solid empty, seen from above."""
    return not is_round(entity) and entity.outline.area < 0.85 * bounding_sides_m(entity).prod()


def point_spacing_m(entity: Entity) -> float:
    """A distance from above within which each visible part of an entity has a point."""
    return max(0.002, 1.3 * float(np.sqrt(entity.outline.area / max(len(entity.points_m), 1))))


def cells_m(area: Polygon, step_m: float) -> FloatArray:
    """Evenly spaced points, (n, 2), in an area and along its edge."""
    low_m, high_m = np.reshape(area.bounds, (2, 2))
    grid_m = np.stack(np.meshgrid(*map(np.arange, low_m + step_m / 2, high_m, [step_m] * 2)), -1)
    inner_m = grid_m[shapely.contains_xy(area, grid_m[..., 0], grid_m[..., 1])]
    return np.vstack([inner_m, corners(area.simplify(step_m / 10).segmentize(step_m))])


def fitting_center_m(area: Polygon, outline_m: FloatArray) -> FloatArray | None:
    """The shift that best centres a convex outline in a convex area, or None if none fits it in."""
    area_m = corners(area)
    shifts = shapely.intersection_all(shapely.polygons(area_m - outline_m[:, None]))
    return None if shifts.is_empty else np.array(shifts.centroid.coords[0])


def wall_thickness_m(container: Entity) -> float:
    """Estimate a container's wall thickness from how far its rim reaches inwards."""
    points = container.points_m
    rim = points[points[:, 2] > container.top_z_m - _RIM_BAND_M]
    if not len(rim):
        return _THINNEST_WALL_M
    # Ignore points far from the outline, since the contents may reach as high as the rim.
    depths = depths_m(container.footprint_m, rim[:, :2])
    depths = depths[depths < bounding_sides_m(container).min() / 4]
    return max(_THINNEST_WALL_M, float(np.percentile(depths, 90)) if len(depths) else 0.0)


def floor_z_m(container: Entity, under: Polygon) -> float:
    """The height at which an object with the outline ``under`` comes to rest in a container."""
    points = container.points_m
    heights_m = points[depths_m(corners(under.convex_hull), points[:, :2]) > 0, 2]
    if len(heights_m) < 3:
        is_off_walls = depths_m(container.footprint_m, points[:, :2]) > 2 * wall_thickness_m(
            container
        )
        heights_m = points[is_off_walls, 2]
    measured_z_m = float(np.percentile(heights_m, 80)) if len(heights_m) else -np.inf
    return max(measured_z_m, container.bottom_z_m + _THINNEST_FLOOR_M)


def depths_m(outline_m: FloatArray, points_m: FloatArray) -> FloatArray:
    """How far inside a convex outline each point is. The distance is negative outside."""
    edges = np.roll(outline_m, -1, axis=0) - outline_m
    lengths = np.linalg.norm(edges, axis=1)
    starts, edges = outline_m[lengths > 0], edges[lengths > 0] / lengths[lengths > 0, None]
    normals = edges[:, ::-1] * (-1, 1)
    normals *= np.sign(((outline_m.mean(axis=0) - starts) * normals).sum(axis=1))[:, None]
    return np.asarray((points_m @ normals.T - (starts * normals).sum(axis=1)).min(axis=1))


def blocking_outline(entity: Entity) -> Polygon:
    """The area that an entity blocks, seen from above. For a container, that is its walls."""
    if entity.is_hollow:
        return entity.outline.difference(entity.outline.buffer(-wall_thickness_m(entity)))
    return entity.outline


def bounding_solid(entity: Entity) -> Solid:
    """An entity's box in the base frame, or a cylinder if it is round and upright."""
    size_m = np.maximum(entity.size_m, 0.001)
    if abs(entity.rotation[2, 2]) > 0.999 and is_round(entity):
        size_m[:2] = size_m[:2].max()
        return Solid(Shape.CYLINDER, size_m, entity.entity_to_base)
    return Solid(Shape.BOX, size_m, entity.entity_to_base)


def solids_of(entity: Entity) -> tuple[Solid, ...]:
    """An entity's collision solids in the base frame.

    These are its ``collision_solids`` if it has any. Otherwise a flat entity has none, a hollow one
    has its walls, and any other has its bounding solid.
    """
    if entity.collision_solids:
        return transformed(entity.collision_solids, entity.entity_to_base)
    if entity.is_flat:
        return ()
    if entity.is_solid:
        return (bounding_solid(entity),)
    thickness_m = wall_thickness_m(entity)
    ends = corners(entity.outline.simplify(0.004))
    walls = []
    for start, end in zip(ends, np.roll(ends, -1, axis=0), strict=True):
        yaw_rad = float(np.arctan2(*(end - start)[::-1]))
        middle, normal = (start + end) / 2, heading(yaw_rad + np.pi / 2)
        middle += normal * np.sign((entity.center_m[:2] - middle) @ normal) * thickness_m / 2
        size_m = np.array([np.linalg.norm(end - start), thickness_m, entity.height_m])
        pose = transform_from_rpy((*middle, entity.center_m[2]), (0.0, 0.0, yaw_rad))
        walls.append(Solid(Shape.BOX, size_m, pose))
    return tuple(walls)


def transformed(solids: Iterable[Solid], transform: Transform) -> tuple[Solid, ...]:
    return tuple(Solid(one.shape, one.size_m, transform @ one.solid_to_parent) for one in solids)


def padded(solid: Solid, padding_m: float) -> Solid:
    """A solid grown on every side. A negative padding shrinks it, to no less than half its size."""
    return replace(solid, size_m=np.maximum(solid.size_m + 2 * padding_m, solid.size_m / 2))
