"""Write a mesh's visual and collision geometry to the cache, in forms that Gazebo loads reliably.

Gazebo never opens the user's file. Its loaders differ by format in units and up axis, and it
confuses textures that have the same file name.
"""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image, ImageOps
from trimesh.convex import convex_hull

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.assets.cache import cache_folder, cached_file
from edge_vla_sim.assets.meshes.reading import Submesh

_MAX_TEXTURE_PX = 1024  # Gazebo never frees a texture, and the camera resolves far less.
_SMOOTH_COSINE = math.cos(math.radians(25))  # A sharper edge than this is shaded as a crease.


def collision_file(parts_m: Sequence[FloatArray]) -> Path:
    """An STL file of the convex hulls of several sets of points.

    The physics collides triangles, so one shape behaves as its parts would. But it limits the
    contacts of each pair of shapes, and a pile of things in 60 parts each would have thousands.
    """

    def write(path: Path) -> None:
        trimesh.util.concatenate([convex_hull(part) for part in parts_m]).export(path)

    return cached_file(cache_folder("meshes"), np.concatenate(parts_m).tobytes(), ".stl", write)


def visual_file(submesh: Submesh) -> Path:
    """An OBJ file with normals and texture coordinates. The SDF supplies the material."""
    geometry = submesh.geometry
    uv = np.zeros((len(geometry.vertices), 2)) if submesh.uv is None else submesh.uv
    key = geometry.triangles.tobytes() + uv[geometry.faces].tobytes()
    return cached_file(cache_folder("meshes"), key, ".obj", partial(_write_obj, geometry, uv))


def texture_file(texture: Image.Image) -> Path:
    """A PNG file of a texture, scaled down if it is large."""
    if max(texture.size) > _MAX_TEXTURE_PX:
        texture = ImageOps.contain(texture, (_MAX_TEXTURE_PX, _MAX_TEXTURE_PX))
    key = str(texture.size).encode() + texture.tobytes()
    return cached_file(cache_folder("textures"), key, ".png", texture.save)


def _write_obj(geometry: trimesh.Trimesh, uv: FloatArray, path: Path) -> None:
    """Give each triangle its own three vertices, so that normals can differ across a sharp edge."""
    vertex_normals = geometry.vertex_normals[geometry.faces]
    face_normals = geometry.face_normals[:, None]
    is_smooth = (vertex_normals * face_normals).sum(axis=2, keepdims=True) > _SMOOTH_COSINE
    indices = np.arange(geometry.faces.size).reshape(-1, 3) + 1
    with path.open("w", encoding="ascii") as file:
        np.savetxt(file, geometry.triangles.reshape(-1, 3), "v %.6f %.6f %.6f")
        np.savetxt(
            file,
            np.where(is_smooth, vertex_normals, face_normals).reshape(-1, 3),
            "vn %.4f %.4f %.4f",
        )
        np.savetxt(file, uv[geometry.faces].reshape(-1, 2), "vt %.5f %.5f")
        np.savetxt(file, indices.repeat(3, axis=1), "f" + " %d/%d/%d" * 3)
