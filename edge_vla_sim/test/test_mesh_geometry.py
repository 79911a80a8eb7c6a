"""The layout, the relations and the benchmark's conditions, for concave and hollow meshes."""

import math

import numpy as np
import pytest
from generated_meshes import arc, bowl, box

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_description.profile import load_robot_profile
from edge_vla_sim.assets.meshes import convex_parts
from edge_vla_sim.assets.meshes.reading import read_mesh
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.conditions import draw_setup
from edge_vla_sim.worlds.feasibility import why_impossible
from edge_vla_sim.worlds.layout import lay_out, stand, stand_on
from edge_vla_sim.worlds.relations import holds
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.tasks import Goal, SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup

GRIPPER = load_robot_profile("ur5").gripper
ARC_AT, BOWL_AT, BIN_AT = (0.4, -0.2), (0.4, 0.2), (0.6, 0.0)


@pytest.fixture(scope="module")
def scene_with(tmp_path_factory):
    """Builds a scene with an arc, a bowl, a bin and a cube. Keywords change an object's keys."""
    folder = tmp_path_factory.mktemp("meshes")
    for name, mesh in (("arc", arc()), ("bowl", bowl()), ("block", box((0.04, 0.05, 0.03)))):
        mesh.export(folder / f"{name}.stl")
    objects = {
        "arc": {"mesh": folder / "arc.stl", "at": ARC_AT},
        "bowl": {"mesh": folder / "bowl.stl", "at": BOWL_AT},
        "block": {"mesh": folder / "block.stl", "at": (0.65, -0.3)},
        "bin": {"shape": "bin", "size": (0.22, 0.22, 0.05), "at": BIN_AT},
        "cube": {"shape": "box", "size": (0.02, 0.02, 0.02), "at": (0.65, 0.3)},
    }

    def build(**changes):
        entries = [{"name": n, **keys, **changes.get(n, {})} for n, keys in objects.items()]
        return SimScene(format=1, objects=entries)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGE_VLA_HOME", str(folder / "home"))
        yield build


@pytest.fixture(scope="module")
def bodies(scene_with):
    return lay_out(scene_with())


def is_true(bodies, moved, relation, target):
    name = moved.thing.name
    return holds(Goal(object=name, relation=relation, target=target), {**bodies, name: moved})


def test_only_a_concave_mesh_is_decomposed_and_only_once(bodies, monkeypatch, tmp_path):
    assert len(bodies["block"].mesh.parts_m) == 1
    monkeypatch.setattr(convex_parts, "_decompose", None)
    copy = tmp_path / "another name.stl"
    copy.write_bytes(bodies["arc"].thing.mesh.read_bytes())
    assert len(convex_parts.convex_parts(read_mesh(copy))) == len(bodies["arc"].mesh.parts_m) > 1


def test_a_bowl_is_a_container_with_its_real_floor_and_rim(bodies):
    assert [name for name, body in bodies.items() if body.is_container] == ["bowl", "bin"]
    assert bodies["bowl"].surface_z_m == pytest.approx(0.004, abs=0.003)
    assert bodies["bowl"].rim_z_m == pytest.approx(0.05, abs=0.003)


def test_a_finger_pad_meets_a_rounded_mesh_along_a_vertical_line(bodies):
    points_m = bodies["arc"].hull_m
    touching_m = points_m[points_m[:, 0] > points_m[:, 0].max() - 1e-7]
    assert np.ptp(touching_m[:, 2]) >= 0.009


def test_an_upturned_bowl_holds_nothing(scene_with):
    assert not lay_out(scene_with(bowl={"rpy_deg": (180, 0, 0)}))["bowl"].is_container


def test_the_footprint_follows_the_curve(scene_with, bodies):
    inside_the_curve = (ARC_AT[0] - 0.025, ARC_AT[1])
    cube = lay_out(scene_with(cube={"at": inside_the_curve}))["cube"]
    assert cube.footprint.intersects(bodies["arc"].footprint.convex_hull)
    assert not is_true(bodies, cube, "on", "arc")
    # This is within 3 cm of the arc's convex hull, but not of the arc.
    assert not is_true(bodies, stand(cube.thing, (ARC_AT[0] - 0.065, ARC_AT[1])), "near", "arc")
    with pytest.raises(InputError, match="overlap"):
        lay_out(scene_with(cube={"at": (ARC_AT[0] + 0.02, ARC_AT[1])}))


@pytest.mark.parametrize("name", ["cube", "block"])
@pytest.mark.parametrize("keys", [{"at": BOWL_AT}, {"at": None, "on_top_of": "bowl"}])
def test_an_object_starts_on_the_floor_of_a_bowl(scene_with, name, keys):
    bodies = lay_out(scene_with(**{name: keys}))
    assert bodies[name].bottom_z_m == pytest.approx(0.004, abs=0.003)
    assert is_true(bodies, bodies[name], "in", "bowl")
    assert not is_true(bodies, bodies[name], "out_of", "bowl")


def test_hanging_in_a_bowl_or_lying_across_it_is_not_in_it(bodies):
    assert not is_true(bodies, stand(bodies["cube"].thing, BOWL_AT, 0.018), "in", "bowl")
    across = stand_on(bodies["arc"].thing, BOWL_AT, bodies["bowl"])
    assert across.bottom_z_m > 0.03
    assert not is_true(bodies, across, "in", "bowl")


def test_a_curved_mesh_is_in_a_bin_only_when_it_lies_inside(bodies):
    thing = bodies["arc"].thing
    assert is_true(bodies, stand(thing, BIN_AT, 0.005), "in", "bin")
    assert not is_true(bodies, stand(thing, BIN_AT, 0.02), "in", "bin")
    on_the_rim = Body(thing, transform_from_rpy((0.6, 0.07, 0.063), (math.radians(8), 0, 0)))
    assert on_the_rim.bottom_z_m < 0.046
    assert not is_true(bodies, on_the_rim, "in", "bin")


def test_on_a_mesh_means_touching_it(scene_with):
    bodies = lay_out(scene_with(cube={"at": None, "on_top_of": "block"}))
    cube = bodies["cube"]
    assert cube.bottom_z_m == pytest.approx(0.03, abs=1e-4)
    assert is_true(bodies, cube, "on", "block")
    assert not is_true(bodies, stand(cube.thing, cube.center_m[:2], 0.036), "on", "block")


def task_to_put(name, target):
    return SceneTask(instruction="go", goals=[{"object": name, "relation": "in", "target": target}])


def test_feasibility_uses_the_width_at_the_grasp(scene_with):
    def reason(name, target):
        setup = WorldSetup(scene=scene_with(arc={"yaw_deg": 40}))
        return why_impossible(setup, task_to_put(name, target), GRIPPER)

    assert reason("arc", "bin") is None
    assert reason("block", "bowl") is None
    assert "no free grasp" in reason("bowl", "bin")


def test_a_long_mesh_fits_a_small_bin_diagonally(scene_with):
    def reason(side_m):
        setup = WorldSetup(scene=scene_with(bin={"size": (side_m, side_m, 0.03)}))
        return why_impossible(setup, task_to_put("arc", "bin"), GRIPPER)

    assert reason(0.18) is None
    assert "no room" in reason(0.12)


def test_a_shuffle_moves_meshes_but_not_fixed_ones(scene_with):
    scene = scene_with(bowl={"fixed": True})
    drawn = draw_setup(scene, task_to_put("arc", "bin"), "shuffled", 0, GRIPPER).setup.scene
    bodies = lay_out(drawn)
    assert bodies["bowl"].center_m[:2] == pytest.approx(BOWL_AT)
    assert np.abs(bodies["arc"].center_m[:2] - ARC_AT).max() > 0.001
