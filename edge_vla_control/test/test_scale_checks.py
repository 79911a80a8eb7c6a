"""Collision shapes and obstacles in the wrong unit are refused."""

import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from edge_vla_common.errors import ConfigurationError
from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model.scale_checks import check_scale
from edge_vla_control.model.self_filter import bounding_boxes
from edge_vla_description.profile import built_in_robots, load_robot_profile

PROFILE = load_robot_profile("ur5")
BOXES = {link: box for link, box in bounding_boxes(PROFILE) if link != "ee_link"}


def with_mesh(folder, link, units_per_m, scale=1.0):
    """The profile, with a mesh of a link's own size in place of that link's shape."""
    path = folder / "part.stl"
    trimesh.creation.box(BOXES[link].size_m * units_per_m).export(path)
    robot = ET.fromstring(PROFILE.urdf)
    geometry = robot.find(f"link[@name='{link}']/collision/geometry")
    geometry.clear()
    ET.SubElement(geometry, "mesh", filename=f"file://{path}", scale=f"{scale} {scale} {scale}")
    return replace(PROFILE, urdf=ET.tostring(robot, encoding="unicode"))


@pytest.mark.parametrize("name", built_in_robots())
def test_the_built_in_robots_pass(name):
    check_scale(load_robot_profile(name))


@pytest.mark.parametrize("link", BOXES)
@pytest.mark.parametrize("units_per_m", [1000, 100, 1 / 0.0254, 0.1, 0.0254, 0.001])
def test_a_mesh_in_another_unit_is_refused_on_any_link(tmp_path, link, units_per_m):
    with pytest.raises(ConfigurationError, match=f"part.stl of the link '{link}'"):
        check_scale(with_mesh(tmp_path, link, units_per_m))
    check_scale(with_mesh(tmp_path, link, units_per_m, scale=1 / units_per_m))


@pytest.mark.parametrize(
    ("units_per_m", "unit"), [(1000, "millimetres"), (100, "centimetres"), (39.37, "inches")]
)
def test_the_likely_unit_is_named(tmp_path, units_per_m, unit):
    with pytest.raises(ConfigurationError, match=f"in {unit}, give the mesh scale"):
        check_scale(with_mesh(tmp_path, "palm", units_per_m))


def test_a_gripper_described_in_millimetres_is_refused():
    gripper = PROFILE.gripper.model_copy(update={"palm_size_m": (64, 120, 76)})
    with pytest.raises(ConfigurationError, match="gripper 120 m"):
        check_scale(replace(PROFILE, gripper=gripper))


def obstacle(size, at):
    return Solid(Shape.BOX, np.array(size, float), make_transform(np.eye(3), at))


@pytest.mark.parametrize(
    ("size", "at", "problem"),
    [
        ((6, 6, 6), (500, 54, 354), "m from an arm"),
        ((2, 2, 8), (20, 0, 4), "m from an arm"),
        ((6, 6, 6), (0.5, 0, 0.3), "encloses the whole arm"),
        ((5e-5, 5e-5, 5e-4), (0.5, 0, 0.3), "smaller than a millimetre"),
    ],
)
def test_an_obstacle_in_another_unit_is_refused(size, at, problem):
    floor, wall = obstacle((20, 20, 0.1), (0, 0, -0.8)), obstacle((0.1, 6, 3), (3, 0, 1))
    check_scale(PROFILE, [floor, wall])
    with pytest.raises(ConfigurationError, match=rf"obstacles\[2\] .*{problem}"):
        check_scale(PROFILE, [floor, wall, obstacle(size, at)])
