"""The orientations in which a mesh can lie on a table, and how likely each is after a toss."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.linalg import null_space
from scipy.spatial import ConvexHull

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.assets.meshes.reading import read_mesh
from edge_vla_sim.worlds.mesh_shape import mesh_shape

_TOSSES = 1000
# A pose counts as stable only if no tilt of up to this angle lowers the centre of mass. That leaves
# out poses that a nudge would end, such as a knife that stands on its handle.
_NUDGE_DEG = 15.0


@dataclass(frozen=True)
class StablePose:
    """An orientation as a scene file gives it, its probability, and the object's height in it."""

    rpy_deg: tuple[float, float, float]
    probability: float
    height_m: float


@lru_cache(maxsize=128)
def stable_poses(mesh: Path) -> list[StablePose]:
    """Roll a mesh downhill from evenly random orientations, and count where it ends."""
    shape = mesh_shape(read_mesh(mesh), (0.0, 0.0, 0.0), True)
    hull = ConvexHull(np.concatenate(shape.parts_m) - shape.center_of_mass_m)
    vertices_m, normals = hull.points[hull.vertices], hull.equations[:, :3]
    # An orientation is given by the direction, in the mesh's frame, that points down.
    stable = normals[[_survives_nudge(each, vertices_m) for each in normals]]
    tosses = np.random.default_rng(0).standard_normal((_TOSSES, 3))
    downs = np.vstack([tosses / np.linalg.norm(tosses, axis=1)[:, None], normals])
    is_within_nudge = downs @ downs.T > math.cos(math.radians(_NUDGE_DEG))
    next_lower = np.where(is_within_nudge, _height_m(downs, vertices_m), np.inf).argmin(axis=1)
    ends = np.arange(_TOSSES)
    while (next_lower[ends] != ends).any():
        ends = next_lower[ends]
    nearest = (downs[ends] @ stable.T).argmax(axis=1)
    poses = []
    for index, count in zip(*np.unique(nearest, return_counts=True), strict=True):
        x, y, z = -stable[index]
        angles_rad = math.atan2(y, z), math.atan2(-x, math.hypot(y, z))
        roll_deg, pitch_deg = (round(math.degrees(each), 2) for each in angles_rad)
        height_m = float(np.ptp(vertices_m @ stable[index]))
        poses.append(StablePose((roll_deg, pitch_deg, 0.0), count / _TOSSES, height_m))
    return poses


def _height_m(downs: FloatArray, vertices_m: FloatArray) -> FloatArray:
    """The height of the centre of mass above the table, for each direction that may point down."""
    return np.asarray((downs @ vertices_m.T).max(axis=-1))


def _survives_nudge(down: FloatArray, vertices_m: FloatArray) -> bool:
    angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    sideways = np.column_stack([np.cos(angles), np.sin(angles)]) @ null_space(down[None]).T
    tilts = np.radians([1.0, _NUDGE_DEG])[:, None, None]
    tilted = np.cos(tilts) * down + np.sin(tilts) * sideways
    return bool(_height_m(tilted, vertices_m).min() > _height_m(down, vertices_m) - 1e-6)
