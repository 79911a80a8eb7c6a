"""Meshes that the tests generate, in metres with z up."""

import numpy as np
import trimesh
from PIL import Image


def box(size=(0.04, 0.06, 0.1), origin=(0.0, 0.0, 0.0)):
    return trimesh.creation.box(size).apply_translation(origin)


def bowl(radius=0.07, height=0.05, wall=0.004):
    """A bowl with sloping sides, whose flat floor is ``wall`` above the table."""
    foot = 0.6 * radius
    outside = [(0, 0), (foot, 0), (radius, height)]
    inside = [(radius - wall, height), (foot - wall, wall), (0, wall)]
    return trimesh.creation.revolve(outside + inside, sections=12)


def arc(radius=0.09, thickness=0.034, angle_deg=120):
    """A bent rod with a round section that lies flat, like a banana. It bulges towards +x."""
    along = np.radians(np.linspace(-angle_deg / 2, angle_deg / 2, 13))
    around = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    a, b = np.meshgrid(along, around, indexing="ij")
    reach = radius + thickness / 2 * np.cos(b)
    vertices = np.stack([reach * np.cos(a), reach * np.sin(a), thickness / 2 * np.sin(b)], axis=-1)
    here = np.arange(a.size).reshape(a.shape)
    beside = np.roll(here, -1, axis=1)
    quads = np.stack([here[:-1], here[1:], beside[1:], beside[:-1]], axis=-1).reshape(-1, 4)
    caps = [(ring[0], *ring[i : i + 2]) for ring in (here[0], here[-1][::-1]) for i in range(1, 11)]
    faces = [*trimesh.geometry.triangulate_quads(quads), *caps]
    return trimesh.Trimesh(vertices.reshape(-1, 3), faces)


def write_textured(mesh, folder, color, material="a material.mtl", texture="texture map.png"):
    """Write an OBJ as scanners do: a striped texture, and a material with no ``Kd``."""
    folder.mkdir(parents=True, exist_ok=True)
    pixels = np.full((64, 64, 3), color, np.uint8)
    pixels[:, ::16] = np.array(color) * 0.7
    Image.fromarray(pixels).save(folder / texture)
    (folder / material).write_text(f"newmtl skin\nmap_Kd {texture}\n")
    uv = (mesh.vertices - mesh.bounds[0])[:, :2] / mesh.extents[:2]
    lines = [f"mtllib {material}", "usemtl skin"]
    lines += [f"v {x} {y} {z}" for x, y, z in mesh.vertices]
    lines += [f"vt {u} {v}" for u, v in uv]
    lines += ["f " + " ".join(f"{i}/{i}" for i in face) for face in mesh.faces + 1]
    (folder / "textured.obj").write_text("\n".join(lines))
    return folder / "textured.obj"
