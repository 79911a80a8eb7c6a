"""Short content hashes, which tell whether two runs used the same inputs."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edge_vla_sim.worlds.scene import SimScene


def digest(data: Any, path_as: Callable[[Path], str] | None = None) -> str:
    """Hash JSON-like data. A `Path` is replaced by its content, or by ``path_as(path)``."""
    text = json.dumps(data, sort_keys=True, default=path_as or (lambda p: _hash(p.read_bytes())))
    return _hash(text.encode())[:12]


def mesh_digests(scene: SimScene) -> dict[str, str]:
    """Hash each mesh object's file, with the colours and textures from other files."""
    digests = {}
    for thing in scene.objects:
        if thing.mesh:
            from edge_vla_sim.assets.meshes.reading import read_mesh  # trimesh is slow to import.

            parts = read_mesh(thing.mesh, thing.scale).submeshes
            materials = [
                _hash(part.texture.tobytes()) if part.texture else part.color for part in parts
            ]
            digests[thing.name] = digest([thing.mesh, materials])
    return digests


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
