"""Scene files with ``mesh``: formats, units, materials, placement and bad input."""

import re
import xml.etree.ElementTree as ET

import collada
import numpy as np
import pytest
import trimesh
import yaml
from generated_meshes import box, write_textured
from PIL import Image

from edge_vla_common.errors import InputError
from edge_vla_sim.assets.meshes import reading
from edge_vla_sim.gazebo.models import thing_model
from edge_vla_sim.gazebo.sdf import document
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene_file import load_scene
from edge_vla_sim.worlds.world_setup import WorldSetup

SIZE_M = (0.04, 0.06, 0.1)
TO_Y_UP = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a scene with one mesh object, and returns that object's body."""
    monkeypatch.setenv("EDGE_VLA_HOME", str(tmp_path / "home"))

    def load_body(mesh, tasks=(), **keys):
        objects = [
            {"name": "it", "mesh": str(mesh), "at": [0.5, 0.1], **keys},
            {"name": "cube", "shape": "box", "size": [0.03] * 3, "at": [0.35, -0.3]},
        ]
        path = tmp_path / "scene.yaml"
        path.write_text(yaml.safe_dump({"format": 1, "objects": objects, "tasks": list(tasks)}))
        setup = WorldSetup(scene=load_scene(path))
        assert WorldSetup.model_validate_json(setup.model_dump_json()) == setup
        return lay_out(setup.scene)["it"]

    return load_body


def sdf_of(body):
    return ET.fromstring(document(thing_model("thing_0_0", body)))


def assert_stands_at_its_place(body, size_m=SIZE_M):
    assert body.size_m == pytest.approx(size_m, abs=1e-5)
    assert body.bottom_z_m == pytest.approx(0, abs=1e-6)
    assert body.footprint.centroid.coords[0] == pytest.approx((0.5, 0.1), abs=1e-5)


@pytest.mark.parametrize("name", ["a b.obj", "part.stl", "PART.STL", "part.glb", "part.dae"])
def test_each_format_stands_on_the_table_wherever_its_origin_is(load, tmp_path, name):
    mesh = box(origin=(3, -2, 1))
    if name.endswith((".glb", ".dae")):
        mesh.apply_transform(TO_Y_UP)
    mesh.export(tmp_path / name)
    assert_stands_at_its_place(load(name))


@pytest.mark.parametrize("separator", ["\t", "  ", " \t"])
def test_an_obj_file_may_separate_its_fields_by_any_white_space(load, tmp_path, separator):
    path = write_textured(box(), tmp_path / "part", (200, 0, 0), "skin.mtl", "skin.png")
    for each in (path, path.parent / "skin.mtl"):
        each.write_text(each.read_text().replace(" ", separator))
    body = load(path)
    assert_stands_at_its_place(body)
    assert sdf_of(body).find(".//albedo_map") is not None


def test_a_collada_file_gives_its_own_unit_and_up_axis(load, tmp_path):
    text = box().apply_scale(100).export(file_type="dae").decode()
    asset = '<unit name="centimeter" meter="0.01"/><up_axis>Z_UP</up_axis>'
    (tmp_path / "part.dae").write_text(text.replace("<up_axis>Y_UP</up_axis>", asset))
    assert_stands_at_its_place(load("part.dae"))


def test_a_collada_file_keeps_its_texture(load, tmp_path):
    Image.new("RGB", (8, 8), (200, 0, 0)).save(tmp_path / "red.png")
    mesh, dae = box(), collada.Collada()
    image = collada.material.CImage("image", "red.png")
    surface = collada.material.Surface("surface", image)
    sampler = collada.material.Sampler2D("sampler", surface)
    diffuse = collada.material.Map(sampler, "UV")
    effect = collada.material.Effect("effect", [surface, sampler], "lambert", diffuse=diffuse)
    material = collada.material.Material("material", "material", effect)
    sources = [
        collada.source.FloatSource("xyz", mesh.vertices.flatten(), ("X", "Y", "Z")),
        collada.source.FloatSource("uv", mesh.vertices[:, :2].flatten(), ("S", "T")),
    ]
    geometry = collada.geometry.Geometry(dae, "box", "box", sources)
    inputs = collada.source.InputList()
    inputs.addInput(0, "VERTEX", "#xyz")
    inputs.addInput(0, "TEXCOORD", "#uv", "0")
    geometry.primitives.append(geometry.createTriangleSet(mesh.faces.flatten(), inputs, "skin"))
    node = collada.scene.GeometryNode(geometry, [collada.scene.MaterialNode("skin", material, [])])
    dae.scene = collada.scene.Scene("scene", [collada.scene.Node("node", [node])])
    dae.images, dae.effects, dae.materials = [image], [effect], [material]
    dae.geometries, dae.scenes = [geometry], [dae.scene]
    dae.write(str(tmp_path / "part.dae"))
    assert Image.open(sdf_of(load("part.dae")).findtext(".//albedo_map")).getpixel((0, 0))[0] == 200


def test_scale_and_roll_are_applied_before_yaw(load, tmp_path):
    box().apply_scale(1000).export(tmp_path / "part.stl")
    body = load("part.stl", scale=0.001, rpy_deg=[90, 0, 0], yaw_deg=90)
    assert_stands_at_its_place(body, (0.04, 0.1, 0.06))
    assert np.ptp(body.hull_m, axis=0) == pytest.approx((0.1, 0.04, 0.06), abs=1e-5)


def test_a_tilted_mesh_starts_in_the_nearest_stable_pose_unless_it_is_fixed(load, tmp_path):
    box().export(tmp_path / "part.stl")
    assert_stands_at_its_place(load("part.stl", rpy_deg=[0, 8, 0]))
    fixed = load("part.stl", rpy_deg=[0, 8, 0], fixed=True)
    assert fixed.size_m[0] > 0.05
    assert sdf_of(fixed).findtext("model/static") == "true"


def test_only_a_fixed_mesh_may_stand_outside_the_work_area(load, tmp_path):
    box((0.3, 0.3, 0.2)).export(tmp_path / "shelf.stl")
    assert load("shelf.stl", at=[0.7, 0.3], fixed=True).top_z_m == pytest.approx(0.2)
    with pytest.raises(InputError, match="off the table"):
        load("shelf.stl", at=[0.7, 0.3])
    with pytest.raises(InputError, match="the robot's base"):
        load("shelf.stl", at=[0.2, 0], fixed=True)


def test_the_parts_of_one_file_keep_their_poses_and_colours(load, tmp_path):
    scene = trimesh.Scene()
    for height_m, color in ((0.0, (255, 0, 0)), (0.05, (0, 0, 255))):
        part = box((0.04, 0.06, 0.05))
        part.visual.vertex_colors = color
        pose = trimesh.transformations.translation_matrix((0, 0, height_m))
        scene.add_geometry(part, transform=TO_Y_UP @ pose)
    scene.export(tmp_path / "parts.glb")
    body = load("parts.glb")
    assert_stands_at_its_place(body)
    assert {each.text for each in sdf_of(body).iter("diffuse")} == {"1 0 0 1", "0 0 1 1"}


def test_textures_with_one_file_name_stay_apart_and_are_not_darkened(load, tmp_path):
    textures = []
    for name, color in (("red thing", (200, 0, 0)), ("blue thing", (0, 0, 200))):
        model = sdf_of(load(write_textured(box(), tmp_path / name, color).relative_to(tmp_path)))
        textures.append(model.findtext(".//albedo_map"))
        assert Image.open(textures[-1]).getpixel((1, 1)) == color
        assert model.findtext(".//diffuse") == "1 1 1 1"
    assert len({path.rpartition("/")[2] for path in textures}) == 2


@pytest.mark.parametrize("missing", ["a material.mtl", "texture map.png"])
def test_a_missing_material_or_texture_is_named_unless_a_colour_is_given(
    load, tmp_path, caplog, missing
):
    path = write_textured(box(), tmp_path / "part", (200, 0, 0))
    (path.parent / missing).unlink()
    assert sdf_of(load(path, color=[0, 1, 0])).findtext(".//diffuse") == "0 1 0 1"
    assert missing not in caplog.text
    assert sdf_of(load(path)).find(".//albedo_map") is None
    assert f"refers to {missing}, which is missing" in caplog.text


def test_a_damaged_texture_is_reported(load, tmp_path, caplog):
    path = write_textured(box(), tmp_path / "part", (200, 0, 0))
    (path.parent / "texture map.png").write_text("not a picture")
    load(path)
    assert "the texture in a material.mtl is damaged" in caplog.text


def test_a_texture_may_be_in_another_folder(load, tmp_path):
    path = write_textured(box(), tmp_path / "meshes", (200, 0, 0), texture="../wood.png")
    assert sdf_of(load(path)).find(".//albedo_map") is not None


def test_a_bulging_packet_collides_as_a_box_and_a_can_does_not(load, tmp_path):
    packet = box().subdivide()
    packet.vertices += 0.001 * packet.vertex_normals
    packet.export(tmp_path / "packet.stl")
    trimesh.creation.cylinder(0.034, 0.1).export(tmp_path / "can.stl")
    assert len(load("packet.stl").hull_m) == 8
    assert load("can.stl").footprint.area == pytest.approx(np.pi * 0.034**2, rel=0.03)


def test_a_tall_cup_stays_hollow_although_its_opening_is_small(load, tmp_path):
    outline = [(0, 0), (0.03, 0), (0.03, 0.15), (0.025, 0.15), (0.025, 0.005), (0, 0.005)]
    trimesh.creation.revolve(outline, sections=6).export(tmp_path / "cup.stl")
    assert load("cup.stl").surface_z_m == pytest.approx(0.005, abs=0.005)


def test_the_inertia_is_that_of_the_solid(load, tmp_path):
    box(origin=(1, 1, 1)).export(tmp_path / "part.stl")
    model = sdf_of(load("part.stl", mass=0.12))
    assert float(model.findtext(".//mass")) == 0.12
    assert float(model.findtext(".//izz")) == pytest.approx(0.01 * (0.04**2 + 0.06**2), rel=1e-3)
    assert len(model.findall(".//collision")) == 1
    assert float(sdf_of(load("part.stl", mass=0.005)).findtext(".//mass")) == 0.03


def stl(scale=1.0, size=SIZE_M):
    return box(size).apply_scale(scale).export(file_type="stl")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("gone.obj", None, "No such file"),
        ("part.ply", b"ply", "not an OBJ, STL, GLB or DAE"),
        ("part.obj", b"", "is empty"),
        ("part.obj", b"# nothing\n", "holds no triangles"),
        ("part.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n", "holds no triangles"),
        ("part.obj", b"v 0 0 0\nf 1 2 9\n", "damaged"),
        ("part.obj", b"v 0 0 0\nv 0.1 0 0\nv 0 nan 0\nf 1 2 3\n", "not a number"),
        ("part.obj", b"v 0 0 0\nv 0.1 0 0.1\nv 0 0.1 0\nf 1 2 3\n", "is flat"),
        ("part.stl", stl()[:200], "damaged"),
        ("part.glb", b"version https://git-lfs", "damaged"),
        ("part.dae", b"<html>", "damaged"),
        ("part.stl", stl(1000), "100 m long, so it is probably in millimetres. Set 'scale: 0.001'"),
        ("part.stl", stl(1e6), "too large"),
        ("part.stl", stl(0.001), "too small"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_mesh_gets_a_message_with_its_file_and_the_cause(
    load, tmp_path, name, content, expected
):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{re.escape(name)}.*{re.escape(expected)}"):
        load(name)


def test_an_enormous_file_is_refused_unread(load, tmp_path):
    with (tmp_path / "scan.obj").open("wb") as file:
        file.truncate((reading.MAX_FILE_MB + 1) << 20)
    with pytest.raises(InputError, match="Decimate it"):
        load("scan.obj")


@pytest.mark.parametrize(
    ("keys", "goal", "expected"),
    [
        ({"shape": "box"}, None, "leave out 'shape' and 'size'"),
        ({"text": "TEA"}, None, "no text or picture"),
        ({"scale": 0}, None, "scale"),
        ({"at": [0.35, -0.28]}, None, "overlap"),
        ({"fixed": True}, {"object": "it", "relation": "held"}, "which is fixed"),
        ({}, {"object": "cube", "relation": "in", "target": "it"}, "nothing fits in 'it'"),
    ],
)
def test_keys_that_contradict_a_mesh_are_named(load, tmp_path, keys, goal, expected):
    box().export(tmp_path / "part.stl")
    with pytest.raises(InputError, match=expected):
        load("part.stl", [{"instruction": "go", "goals": [goal] if goal else []}], **keys)
