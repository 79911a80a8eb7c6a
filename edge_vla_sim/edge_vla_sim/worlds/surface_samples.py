"""Points sampled on the surfaces of solids, for contact queries that involve a mesh."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_points

_AREA_PER_SAMPLE_M2 = 2e-6
_MAX_SAMPLES = 200_000
_COLUMN_M = 0.003  # Points in one grid cell of this width count as being above each other.
_MIN_SUPPORT_NORMAL_Z = 0.2  # A surface that is nearly vertical supports nothing.


@dataclass(frozen=True, eq=False)
class SurfaceSamples:
    """Points (n, 3) on a surface, and the outward unit normal (n, 3) at each."""

    points_m: FloatArray
    normals: FloatArray

    @classmethod
    def of_convex_parts(cls, parts_m: Iterable[FloatArray]) -> "SurfaceSamples":
        """Sample the convex hulls of several sets of points, evenly and repeatably."""
        hulls = [ConvexHull(part) for part in parts_m]
        triangles = np.concatenate([hull.points[hull.simplices] for hull in hulls])
        normals = np.concatenate([hull.equations[:, :3] for hull in hulls])
        edges = triangles[:, 1:] - triangles[:, :1]
        areas_m2 = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
        count = min(int(areas_m2.sum() / _AREA_PER_SAMPLE_M2) + 1000, _MAX_SAMPLES)
        random = np.random.default_rng(0)
        chosen = random.choice(len(triangles), count, p=areas_m2 / areas_m2.sum())
        weights = random.dirichlet((1, 1, 1), count)
        return cls(np.einsum("nc,ncx->nx", weights, triangles[chosen]), normals[chosen])

    def transformed(self, transform: Transform) -> "SurfaceSamples":
        return SurfaceSamples(
            transform_points(transform, self.points_m), self.normals @ transform[:3, :3].T
        )

    def supports(self, upper: "SurfaceSamples", within_m: float) -> bool:
        """Whether a point that faces up here is close to a point of ``upper`` that faces down."""
        tops = self.points_m[self.normals[:, 2] > _MIN_SUPPORT_NORMAL_Z]
        undersides = upper.points_m[upper.normals[:, 2] < -_MIN_SUPPORT_NORMAL_Z]
        distances_m = KDTree(undersides).query(tops, distance_upper_bound=within_m)[0]
        return bool(np.isfinite(distances_m).any())

    def clearance_above_m(self, lower: "SurfaceSamples") -> float:
        """How far this surface can descend before it meets ``lower``.

        Negative if it has to rise to clear ``lower``, and infinite if it would pass beside it.
        """
        corner_m = self.points_m[:, :2].min(axis=0)
        upper_cells = ((self.points_m[:, :2] - corner_m) // _COLUMN_M).astype(int)
        undersides_m = np.full(upper_cells.max(axis=0) + 1, np.inf)
        np.minimum.at(undersides_m, tuple(upper_cells.T), self.points_m[:, 2])
        lower_cells = ((lower.points_m[:, :2] - corner_m) // _COLUMN_M).astype(int)
        is_below = ((lower_cells >= 0) & (lower_cells < undersides_m.shape)).all(axis=1)
        gaps_m = undersides_m[tuple(lower_cells[is_below].T)] - lower.points_m[is_below, 2]
        return float(gaps_m.min(initial=np.inf))
