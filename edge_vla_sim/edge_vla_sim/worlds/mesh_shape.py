"""The physical shape of a mesh object: its resting orientation, convex parts, inertia and cavity.

The layout and the judge use the same convex parts as the physics, so all three agree on contact.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely
import trimesh
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from trimesh.convex import convex_hull

from edge_vla_common.geometry.transforms import (
    FloatArray,
    Transform,
    make_transform,
    transform_points,
)
from edge_vla_sim.assets.meshes.convex_parts import convex_parts
from edge_vla_sim.assets.meshes.reading import MeshFile
from edge_vla_sim.worlds.surface_samples import SurfaceSamples

_DOWN = np.array([0.0, 0.0, -1.0])
_GRIP_BAND_M = 0.01
_HEIGHT_MAP_CELLS = 50  # The number of cells along the mesh's longer side.
_MIN_CELL_M = 0.003
_LEVEL_STEP_M = 0.002
# A recess makes a mesh a container if it is this deep and covers this fraction of the footprint.
_MIN_CAVITY_DEPTH_M, _MIN_CAVITY_FRACTION = 0.008, 0.25


@dataclass(frozen=True, eq=False)
class Cavity:
    """The recess of a container that is open at the top, in the body's frame."""

    rim_m: FloatArray
    """The outline (n, 3) of the opening, at the height at which the contents would spill."""
    depth_m: float
    """The height of the rim above the cavity's floor."""


@dataclass(frozen=True, eq=False)
class MeshShape:
    """A mesh at rest on a table. The body's frame has z up, and is centred on the bounding box."""

    file: MeshFile
    file_to_body: Transform
    parts_m: tuple[FloatArray, ...]
    """The vertices (n, 3) of each convex part."""
    size_m: tuple[float, float, float]
    volume_m3: float
    center_of_mass_m: FloatArray
    inertia_per_kg: FloatArray
    """The 3 x 3 inertia tensor about the centre of mass at uniform density, in m²."""
    samples: SurfaceSamples
    cavity: Cavity | None


@lru_cache(maxsize=128)
def mesh_shape(file: MeshFile, rpy_deg: tuple[float, float, float], is_fixed: bool) -> MeshShape:
    """Rotate a mesh by ``rpy_deg`` and, unless it is fixed, on to the nearest stable pose.

    A scan's underside is rarely level. Without that last step the object would tip over or rock
    when it is spawned, and end up away from where the scene file puts it.
    """
    parts = convex_parts(file)
    solid = trimesh.util.concatenate([convex_hull(part) for part in parts])
    rotation = Rotation.from_euler("xyz", rpy_deg, degrees=True).as_matrix()
    if not is_fixed:
        hull = convex_hull(solid.vertices @ rotation.T)
        rotation = _rotation_to_stable_pose(hull, rotation @ solid.center_mass) @ rotation
    vertices_m = solid.vertices @ rotation.T
    lowest_m, highest_m = vertices_m.min(axis=0), vertices_m.max(axis=0)
    file_to_body = make_transform(rotation, -(lowest_m + highest_m) / 2)
    parts_m = tuple(transform_points(file_to_body, part) for part in parts)
    samples = SurfaceSamples.of_convex_parts(parts_m)
    cavity = _find_cavity(samples.points_m)
    if cavity is None and not is_fixed:
        parts_m = tuple(map(_with_grip_band, parts_m))
        samples = SurfaceSamples.of_convex_parts(parts_m)
    return MeshShape(
        file=file,
        file_to_body=file_to_body,
        parts_m=parts_m,
        size_m=tuple((highest_m - lowest_m).tolist()),
        volume_m3=solid.volume,
        center_of_mass_m=transform_points(file_to_body, solid.center_mass),
        inertia_per_kg=rotation @ solid.moment_inertia @ rotation.T / solid.mass,
        samples=samples,
        cavity=cavity,
    )


def _rotation_to_stable_pose(hull: trimesh.Trimesh, center_of_mass_m: FloatArray) -> FloatArray:
    """The smallest rotation that rests the hull on a face directly below the centre of mass."""
    centers = np.tile(center_of_mass_m, (len(hull.faces), 1))
    with np.errstate(all="ignore"):  # A face with no area gives NaN, and is never chosen.
        projections = trimesh.triangles.points_to_barycentric(hull.triangles, centers)
    stable_normals = hull.face_normals[(projections > -1e-6).all(axis=1)]
    normal = stable_normals[np.argmax(stable_normals @ _DOWN)]
    axis = np.cross(normal, _DOWN)
    sine = max(float(np.linalg.norm(axis)), 1e-12)
    return np.asarray(Rotation.from_rotvec(axis / sine * np.arctan2(sine, -normal[2])).as_matrix())


def _with_grip_band(part_m: FloatArray) -> FloatArray:
    """Make a convex part's sides vertical in a narrow band around its widest outline.

    A real finger pad deforms, and its patch of contact resists twisting. A rigid pad would touch a
    rounded object at one point, and a banana would swing about it. The band gives a contact line.
    """
    outline_m = part_m[ConvexHull(part_m[:, :2]).vertices]
    half_band_m = (0, 0, _GRIP_BAND_M / 2)
    band_m = np.vstack([outline_m - half_band_m, outline_m + half_band_m])
    points_m = np.vstack([part_m, band_m.clip(part_m.min(axis=0), part_m.max(axis=0))])
    return np.asarray(points_m[ConvexHull(points_m).vertices])


def _find_cavity(points_m: FloatArray) -> Cavity | None:
    """Flood a height map of the surface, and find the level that holds the most water."""
    lowest_m, size_m = points_m.min(axis=0), np.ptp(points_m, axis=0)
    cell_m = max(size_m[:2].max() / _HEIGHT_MAP_CELLS, _MIN_CELL_M)
    cells = ((points_m - lowest_m)[:, :2] // cell_m).astype(int)
    heights_m = np.zeros(cells.max(axis=0) + 1)
    np.maximum.at(heights_m, tuple(cells.T), points_m[:, 2] - lowest_m[2])

    def water_depths_m(level_m: float) -> FloatArray:
        walls = heights_m >= level_m
        return np.where(ndimage.binary_fill_holes(walls) & ~walls, level_m - heights_m, 0.0)

    levels_m = np.arange(size_m[2], 0, -_LEVEL_STEP_M)
    rim_height_m = max(levels_m, key=lambda level_m: water_depths_m(level_m).sum())
    depths_m = water_depths_m(rim_height_m)
    footprint_cells = ndimage.binary_fill_holes(heights_m > 0).sum()
    if (depths_m > _MIN_CAVITY_DEPTH_M).sum() < _MIN_CAVITY_FRACTION * footprint_cells:
        return None
    x, y = (np.argwhere(depths_m > 0) * cell_m + lowest_m[:2]).T
    # Dilate and then erode the opening, to merge the compartments of a tray.
    opening = shapely.union_all(shapely.box(x, y, x + cell_m, y + cell_m))
    opening = opening.buffer(3 * cell_m).buffer(-3 * cell_m)
    largest = max(shapely.get_parts(opening), key=shapely.area).simplify(cell_m / 2)
    outline_m = np.asarray(largest.exterior.coords)
    rim_points_m = np.column_stack([outline_m, np.full(len(outline_m), lowest_m[2] + rim_height_m)])
    return Cavity(rim_points_m, float(np.quantile(depths_m[depths_m > 0], 0.95)))
