"""Approximate a mesh by convex parts with few vertices, which serve as its collision geometry."""

import itertools
import sys
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, KDTree, QhullError

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.assets.cache import cache_folder, cached_file
from edge_vla_sim.assets.meshes.reading import MeshFile

# A mesh is nearly convex if most of its hull is within the first distance of its surface, and all
# within the second. That allows a can's recessed lid and an apple's dimple, but no cup's opening.
_CONVEX_SHARE, _CONVEX_DISTANCE_M, _MAX_DENT_M = 0.9, 0.005, 0.015
_BOX_VOLUME_SHARE = 0.96  # A hull that fills this much of its fitted box is replaced by the box.
# CoACD cuts a part until its concavity is below 5 mm, or below 2% of a large mesh's length.
_CONCAVITY_M, _CONCAVITY_SHARE = 0.005, 0.02
# A shallow search for each cut is several times quicker than CoACD's default. It gives a few more
# parts, which meet the same limit on concavity.
_COACD_SEARCH = {"mcts_nodes": 3, "mcts_iterations": 10, "mcts_max_depth": 1, "resolution": 500}
# A hull gains vertices until it is within this distance of the exact hull, or has this many.
_HULL_ERROR_M, _MAX_HULL_VERTICES = 0.0004, 128


def convex_parts(mesh: MeshFile) -> list[FloatArray]:
    """The vertices (n, 3) of each convex part, in the mesh's frame. Cached on disk by content."""
    key = Path(__file__).read_bytes() + mesh.geometry.triangles.tobytes()
    path = cached_file(cache_folder("meshes"), key, ".npz", partial(_compute_and_save, mesh))
    with np.load(path) as parts:
        return list(parts.values())


def _compute_and_save(mesh: MeshFile, path: Path) -> None:
    if not _is_nearly_convex(mesh.geometry):
        parts = _decompose(mesh)
    elif (corners_m := _fitted_box(mesh.geometry)) is not None:
        parts = [corners_m]
    else:
        parts = [mesh.geometry.vertices]
    hulls = [hull for part in parts if (hull := _simplified_hull(np.asarray(part))) is not None]
    if not hulls:
        raise InputError(f"The mesh {mesh.path} encloses no volume. Export it as a closed solid.")
    np.savez(path, *hulls)


def _is_nearly_convex(geometry: trimesh.Trimesh) -> bool:
    on_hull = trimesh.sample.sample_surface(geometry.convex_hull, 2000, seed=0)[0]
    on_surface = trimesh.sample.sample_surface(geometry, 100_000, seed=0)[0]
    distances_m = KDTree(on_surface).query(on_hull)[0]
    typical_m, deepest_m = np.quantile(distances_m, (_CONVEX_SHARE, 1))
    return bool(typical_m < _CONVEX_DISTANCE_M and deepest_m < _MAX_DENT_M)


def _fitted_box(geometry: trimesh.Trimesh) -> FloatArray | None:
    """The corners of a box that fits the mesh closely, or None if it is not box-shaped.

    A scanned packet bulges. Rigid fingers would touch its hull at two points, about which it would
    swing freely, since the physics has no torsional friction. A real packet flattens in the grip.
    """
    to_box, extents_m = trimesh.bounds.oriented_bounds(geometry.convex_hull)
    samples = trimesh.sample.sample_surface(geometry.convex_hull, 5000, seed=0)[0]
    points_m = trimesh.transform_points(samples, to_box)
    outwards_m = np.hstack([-points_m, points_m])  # Along the normal of each of the six faces.
    nearest = np.argmax(outwards_m - np.tile(extents_m, 2) / 2, axis=1)
    if len(set(nearest)) < 6:
        return None
    faces_m = np.array([np.median(outwards_m[nearest == face, face]) for face in range(6)])
    corners_m = np.array(list(itertools.product(*zip(-faces_m[:3], faces_m[3:], strict=True))))
    errors_m = np.abs((outwards_m - faces_m).max(axis=1))
    fills_box = geometry.convex_hull.volume > _BOX_VOLUME_SHARE * np.ptp(corners_m, axis=0).prod()
    if not fills_box or np.quantile(errors_m, 0.99) > _CONVEX_DISTANCE_M:
        return None
    return np.asarray(trimesh.transform_points(corners_m, np.linalg.inv(to_box)))


def _decompose(mesh: MeshFile) -> list[FloatArray]:
    import coacd  # Its native library is needed only for concave meshes.

    print(
        f"Computing collision shapes for {mesh.path}. This is done once, and can take a minute.",
        file=sys.stderr,
        flush=True,
    )
    geometry = mesh.geometry.copy()
    geometry.fix_normals()
    coacd.set_log_level("off")
    parts = coacd.run_coacd(
        coacd.Mesh(geometry.vertices, geometry.faces),
        threshold=max(_CONCAVITY_M, _CONCAVITY_SHARE * geometry.extents.max()),
        real_metric=True,
        **_COACD_SEARCH,
    )
    return [vertices for vertices, _ in parts]


def _simplified_hull(points_m: FloatArray) -> FloatArray | None:
    """Choose few points whose hull is close to that of all. None if the points are coplanar."""
    try:
        points_m = points_m[ConvexHull(points_m).vertices]
    except QhullError:
        return None
    chosen = [*dict.fromkeys([*points_m.argmin(axis=0), *points_m.argmax(axis=0), 0, 1, 2, 3])]
    while len(chosen) < _MAX_HULL_VERTICES:
        planes = ConvexHull(points_m[chosen], qhull_options="QJ").equations
        outside_m = (points_m @ planes[:, :3].T + planes[:, 3]).max(axis=1)
        if outside_m.max() < _HULL_ERROR_M:
            break
        chosen.append(outside_m.argmax())
    return np.asarray(points_m[chosen])
