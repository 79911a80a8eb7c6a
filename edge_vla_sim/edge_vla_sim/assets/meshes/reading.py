"""Read an OBJ, STL, GLB or DAE file into triangles in metres, with z up, grouped by material."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import collada
import numpy as np
import trimesh
from PIL import Image

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import FloatArray

MESH_SUFFIXES = (".obj", ".stl", ".glb", ".dae")
MAX_FILE_MB = 100
MAX_TRIANGLES = 500_000

_MIN_LENGTH_M, _MAX_LENGTH_M = 0.005, 1.5  # Limits on the longest side. The table is 1.4 m long.
_MIN_THICKNESS_M = 0.0005
_PALETTE_SIZE = 16  # SDF has no vertex colours, so they are reduced to this many plain materials.
_PLACEHOLDER_TEXTURE = trimesh.visual.material.empty_material().image  # Marks a missing material.
_TO_Z_UP = {
    "X_UP": np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]),
    "Y_UP": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "Z_UP": np.eye(3),
}


@dataclass(frozen=True, eq=False)
class Submesh:
    """The triangles of a mesh that share one material: a texture, a colour or neither."""

    geometry: trimesh.Trimesh
    color: tuple[float, ...] | None = None
    """Red, green and blue in sRGB, from 0 to 1."""
    texture: Image.Image | None = None
    uv: FloatArray | None = None
    """Texture coordinates (n, 2), one pair for each vertex. Given only with a texture."""


@dataclass(frozen=True, eq=False)
class MeshFile:
    """The content of a mesh file, centred on its bounding box."""

    path: Path
    submeshes: tuple[Submesh, ...]
    geometry: trimesh.Trimesh
    """All the triangles, with duplicate vertices merged."""
    texture_problem: str | None
    """Why a texture that the file asks for could not be applied."""


class _RecordingResolver(trimesh.resolvers.FilePathResolver):  # type: ignore[misc]
    """Opens the files that a mesh refers to, and notes failures, which trimesh would ignore."""

    def __init__(self, mesh_path: Path) -> None:
        super().__init__(str(mesh_path), allow_anywhere=True)  # Allows ../textures/wood.png.
        self.missing: list[str] = []
        self.textured_libraries: list[str] = []

    def get(self, name: str) -> bytes:
        try:
            content: bytes = super().get(name.replace("\\", "/"))
        except (OSError, ValueError):
            self.missing.append(name.strip())
            raise
        if b"map_Kd" in content:
            self.textured_libraries.append(name.strip())
        return content


def read_mesh(path: Path, scale: float = 1.0) -> MeshFile:
    """Read a mesh file and multiply its lengths by ``scale``.

    Raises `InputError`, with the cause and a remedy, if the file is unreadable or if its size makes
    no sense on a table. The result is kept in memory until the file changes.
    """
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"The mesh {path} is not an OBJ, STL, GLB or DAE file. Export it as one.")
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the mesh {path}: {getattr(error, 'strerror', error)}. "
            "Give its path relative to the scene file."
        ) from error
    if status.st_size == 0:
        raise InputError(f"The mesh {path} is empty. Export or copy it again.")
    if status.st_size > MAX_FILE_MB << 20:
        raise InputError(f"The mesh {path} is over {MAX_FILE_MB} MB. Decimate it.")
    return _read(path, scale, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=128)
def _read(path: Path, scale: float, _file_version: tuple[int, int]) -> MeshFile:
    resolver = _RecordingResolver(path)
    try:
        with np.errstate(all="ignore"):
            content, file_type = path.read_bytes(), path.suffix[1:].lower()
            if file_type == "obj":  # The format allows tabs, but trimesh looks for "v " and "f ".
                content = content.replace(b"\t", b" ")
            scene = trimesh.load_scene(io.BytesIO(content), file_type, resolver, process=False)
            meshes = [m for m in scene.dump() if isinstance(m, trimesh.Trimesh) and len(m.faces)]
            to_metres = scale * _to_metres_with_z_up(path)
            corners = [mesh.triangles.reshape(-1, 3) @ to_metres.T for mesh in meshes]
            submeshes = [each for mesh in meshes for each in _split_by_material(mesh)]
    except Exception as error:  # trimesh can raise any exception type on a damaged file.
        raise InputError(
            f"Cannot read the mesh {path}: it is damaged, or is no {path.suffix[1:].upper()} file "
            f"({error!s:.100}). Export it again."
        ) from error
    if not meshes:
        raise InputError(
            f"The mesh {path} holds no triangles: it is empty, damaged or a point cloud. "
            "Export it again as a triangle mesh."
        )
    points = np.concatenate(corners)
    _check_size(path, points, scale)
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    for submesh in submeshes:
        submesh.geometry.vertices = submesh.geometry.vertices @ to_metres.T - center
    geometry = trimesh.Trimesh(points - center, np.arange(len(points)).reshape(-1, 3))
    problem = None
    if resolver.missing:
        problem = f"it refers to {resolver.missing[0]}, which is missing"
    elif resolver.textured_libraries and not any(each.texture for each in submeshes):
        problem = f"the texture in {resolver.textured_libraries[0]} is damaged or not used"
    return MeshFile(path, tuple(submeshes), geometry, problem)


def _to_metres_with_z_up(path: Path) -> FloatArray:
    """The 3 x 3 matrix that applies the format's own unit and up axis. OBJ and STL have neither."""
    if path.suffix.lower() == ".glb":
        return np.asarray(_TO_Z_UP["Y_UP"])
    if path.suffix.lower() == ".dae":
        asset = collada.Collada(str(path), ignore=[collada.DaeError]).assetInfo
        return np.asarray((asset.unitmeter or 1.0) * _TO_Z_UP[asset.upaxis])
    return np.eye(3)


def _check_size(path: Path, corners_m: FloatArray, scale: float) -> None:
    if len(corners_m) > 3 * MAX_TRIANGLES:
        raise InputError(f"The mesh {path} has over {MAX_TRIANGLES:,} triangles. Decimate it.")
    if not np.isfinite(corners_m).all():
        raise InputError(f"The mesh {path} has a vertex that is not a number. Export it again.")
    length_m = np.ptp(corners_m, axis=0).max()
    measured = f"The mesh {path} is {length_m:.3g} m long"
    if length_m > 1000 * _MAX_LENGTH_M:
        raise InputError(f"{measured}, which is too large. Set 'scale' to convert it to metres.")
    if length_m > _MAX_LENGTH_M:
        raise InputError(
            f"{measured}, so it is probably in millimetres. "
            f"Set 'scale: {scale / 1000:g}', or {scale / 100:g} if it is in centimetres."
        )
    if length_m < _MIN_LENGTH_M:
        remedy = "Set 'scale' to convert it to metres" if scale == 1 else "Correct its 'scale'"
        raise InputError(f"{measured}, which is too small to simulate. {remedy}.")
    principal_axes = np.linalg.eigh(np.cov(corners_m.T))[1]
    if np.ptp(corners_m @ principal_axes, axis=0).min() < _MIN_THICKNESS_M:
        raise InputError(f"The mesh {path} is flat. Give it a thickness, or use a card.")


def _split_by_material(mesh: trimesh.Trimesh) -> Iterator[Submesh]:
    visual: Any = mesh.visual
    geometry = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    if visual.kind == "texture":
        yield _with_material(geometry, visual.material, visual.uv)
    elif visual.kind in ("vertex", "face"):
        quantized = Image.fromarray(visual.face_colors[None, :, :3]).quantize(_PALETTE_SIZE)
        colors = np.asarray(quantized.convert("RGB"))[0]
        for color in np.unique(colors, axis=0):
            faces = mesh.faces[(colors == color).all(axis=1)]
            yield Submesh(trimesh.Trimesh(mesh.vertices, faces, process=False), tuple(color / 255))
    else:
        yield Submesh(geometry)


def _with_material(geometry: trimesh.Trimesh, material: Any, uv: FloatArray | None) -> Submesh:
    """Use the material's texture if it has one, ignoring ``Kd``, which scans often leave dark."""
    is_pbr = isinstance(material, trimesh.visual.material.PBRMaterial)
    image = material.baseColorTexture if is_pbr else material.image
    if image is not None and uv is not None and image != _PLACEHOLDER_TEXTURE:
        return Submesh(geometry, texture=image.convert("RGB"), uv=np.asarray(uv))
    color = material.baseColorFactor if is_pbr else material.diffuse
    if color is None:
        return Submesh(geometry)
    gamma = 1 / 2.2 if is_pbr else 1.0  # glTF gives colours as linear light.
    return Submesh(geometry, tuple((color[:3] / 255) ** gamma))
