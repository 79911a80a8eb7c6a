"""Convex hulls and oriented rectangles in the plane."""

from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray


def convex_hull(points: NDArray[Any]) -> FloatArray:
    """The hull's corners (n, 2), counter-clockwise for x rightwards and y upwards."""
    hull = cv2.convexHull(np.ascontiguousarray(points, dtype=np.float32))
    return np.asarray(hull, dtype=np.float64).reshape(-1, 2)


def hull_geometry(points: NDArray[Any]) -> shapely.Geometry:
    """The convex hull for Shapely. OpenCV first drops the inner points, which is much faster."""
    return shapely.multipoints(convex_hull(points)).convex_hull


def corners_of(outline: shapely.Geometry) -> FloatArray:
    """The counter-clockwise corners (n, 2) of a geometry's convex hull."""
    return convex_hull(shapely.get_coordinates(outline))


def points_along(outline: shapely.Polygon, count: int) -> NDArray[np.object_]:
    """Shapely points at even intervals around a polygon."""
    fractions = np.linspace(0, 1, count, endpoint=False)
    return np.asarray(shapely.line_interpolate_point(outline.exterior, fractions, normalized=True))


def axes_of(yaw_rad: float) -> FloatArray:
    """The unit x and y axes of a rotated frame, as rows."""
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.array([[cos, sin], [-sin, cos]])


def bounding_box(points: FloatArray) -> tuple[FloatArray, float, FloatArray]:
    """Centre, yaw (within 45 degrees of zero) and size of the smallest rectangle around points."""
    _, _, angle_deg = cv2.minAreaRect(points.astype(np.float32))
    yaw = float(np.radians((angle_deg + 45) % 90 - 45))
    along = points @ axes_of(yaw).T
    low, high = along.min(axis=0), along.max(axis=0)
    return (low + high) / 2 @ axes_of(yaw), yaw, high - low


def fit_circle(points: FloatArray) -> tuple[FloatArray, float, FloatArray]:
    """Centre and radius of the least-squares circle, and each point's distance from that circle."""
    offsets = points - points.mean(axis=0)
    terms = np.column_stack([2 * offsets, np.ones(len(points))])
    fit = np.linalg.lstsq(terms, (offsets**2).sum(axis=1), rcond=None)[0]
    radius = float(np.sqrt(fit[2] + fit[:2] @ fit[:2]))
    errors = np.abs(np.linalg.norm(offsets - fit[:2], axis=1) - radius)
    return points.mean(axis=0) + fit[:2], radius, errors


def width_of(outline: shapely.Geometry) -> float:
    """The shorter side of the smallest rectangle around a geometry."""
    return float(bounding_box(corners_of(outline))[2].min())


def box_corners(center: FloatArray, yaw_rad: float, size: FloatArray) -> FloatArray:
    """A rectangle's corners, counter-clockwise from the one at the least x and y of its frame."""
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    return np.asarray(center[:2] + (signs * size[:2] / 2) @ axes_of(yaw_rad))
