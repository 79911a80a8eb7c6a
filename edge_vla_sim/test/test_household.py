"""The suite `household`: its lists, and its generator on meshes that the tests build."""

import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import trimesh
from generated_meshes import bowl, box

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_description.profile import load_robot_profile
from edge_vla_sim.household import drawing
from edge_vla_sim.household.catalog import (
    Catalog,
    HouseholdTask,
    Item,
    Start,
    load_catalog,
    load_tasks,
)
from edge_vla_sim.household.grasps import has_grasp
from edge_vla_sim.household.layouts import draw_objects
from edge_vla_sim.household.rejection import Rejection, resting_on, why_rejected
from edge_vla_sim.household.stable_poses import stable_poses
from edge_vla_sim.household.ycb import pinned_checksums
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import WORK_AREA_M, View, camera_at
from edge_vla_sim.worlds.layout import lay_out, stand
from edge_vla_sim.worlds.scene import SceneObject
from edge_vla_sim.worlds.tasks import GoalRelation

GRIPPER = load_robot_profile("ur5").gripper
CUBE = (0.04, 0.04, 0.04)


def task(start=Start.APART, view=View.OVERHEAD, relation=GoalRelation.IN, target="bin"):
    return HouseholdTask("test", view, start, "put the bar in the bin", "bar", relation, target)


def solid(name, size, at, on_z_m=0.0, shape="box"):
    return stand(SceneObject(name=name, shape=shape, size=size, at=at), at, on_z_m)


def by_name(*bodies):
    return {body.thing.name: body for body in bodies}


BAR = solid("bar", (0.03, 0.1, 0.03), (0.5, -0.2))
BIN = solid("bin", (0.2, 0.2, 0.06), (0.5, 0.2), shape="bin")


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meshes")
    meshes = {
        "bar": box((0.03, 0.1, 0.02)),
        "slab": box((0.06, 0.08, 0.02)),
        "stick": box((0.02, 0.14, 0.015)),
        "lump": box(CUBE),
        "tile": box((0.04, 0.04, 0.012)),
        "rod": trimesh.creation.cylinder(0.015, 0.08, sections=16),
        "other bar": box((0.03, 0.08, 0.03)),
    }
    items = {}
    for key, mesh in meshes.items():
        mesh.export(path := folder / f"{key}.stl")
        items[key] = Item(mesh=path, mass=0.05, names=(key.split()[-1],), rolls=key == "rod")
    return Catalog(items)


def test_the_suite_has_its_stated_size_and_balance():
    tasks, items = load_tasks(), load_catalog(Path()).items
    counts = Counter((each.start.layout, each.view) for each in tasks)
    assert Counter(each.start.layout for each in tasks) == {
        "apart": 50,
        "touching": 25,
        "piled": 25,
    }
    assert Counter(each.view for each in tasks) == {View.OVERHEAD: 50, View.OBLIQUE: 50}
    assert min(counts.values()) >= 12
    assert len({each.name for each in tasks}) == 100
    assert len({each.object for each in tasks}) >= 25
    assert {name.partition("/")[0] for name in pinned_checksums()} == set(items)


def test_no_instruction_of_the_suite_can_mean_two_things_of_its_scene():
    catalog = load_catalog(Path())
    for each in load_tasks():
        named = [key for key in each.goal.names if key != "bin"]
        present = {*named, *catalog.bystanders(each), each.start.container} - {None, "bin"}
        for key in named:
            word = catalog.name_used(key, each.instruction)
            assert [k for k in present if word in catalog.items[k].names] == [key], each.name
        assert each.start.layout != "piled" or not catalog.items[each.object].rolls


def test_the_oblique_camera_sees_the_whole_work_area_at_45_degrees():
    camera, (x0, y0, x1, y1) = camera_at(View.OBLIQUE.optical_to_base), WORK_AREA_M
    pixels = camera.project(list(itertools.product((x0, x1), (y0, y1), (0.0,))))
    assert ((pixels > 0) & (pixels < (640, 480))).all()
    assert camera.optical_to_base[:3, 2] == pytest.approx(-np.sqrt([0.5, 0, 0.5]))
    assert camera.optical_to_base[:3, 0] == pytest.approx((0, 1, 0))


def test_a_tossed_thing_mostly_lies_flat_and_never_stands_on_a_narrow_end(catalog):
    chances = Counter()
    for pose in stable_poses(catalog.items["stick"].mesh):
        chances[round(pose.height_m, 3)] += pose.probability
        thing = catalog.thing("stick").model_copy(update={"rpy_deg": pose.rpy_deg})
        assert Body(thing, np.eye(4)).size_m[2] == pytest.approx(pose.height_m, abs=1e-3)
    assert set(chances) == {0.015, 0.02}
    assert chances[0.015] > chances[0.02]


def laid_out(start, catalog, seed):
    objects = draw_objects(task(start), catalog, np.random.default_rng(seed))
    return lay_out(drawing.scene_of(task(start), objects))


def gaps_m(body, bodies):
    return [body.footprint.distance(each.footprint) for each in bodies.values() if each is not body]


@pytest.mark.parametrize("seed", [1, 2])
def test_each_layout_is_what_its_name_says(catalog, seed):
    apart = laid_out(Start.APART, catalog, seed)
    assert len(apart) == 6
    assert "other bar" not in apart
    assert min(min(gaps_m(body, apart)) for body in apart.values()) > 0.029

    touching = laid_out(Start.TOUCHING, catalog, seed)
    nearest_m = {name: min(gaps_m(body, touching)) for name, body in touching.items()}
    assert nearest_m.pop("bin") > 0.029
    assert max(nearest_m.values()) < 0.001

    piled = laid_out(Start.ON_PILE, catalog, seed)
    dropped = [name for name, body in piled.items() if body.is_dropped]
    assert len(dropped) == 2
    assert "bar" in dropped
    assert "rod" not in piled


def test_the_seed_decides_the_world_and_rejections_are_counted(catalog):
    built = []

    def build(setup):
        built.append(setup)
        if len(built) == 1:
            raise EdgeVlaError(ErrorCode.INVALID_INPUT, "It does not come to rest.")
        return lay_out(setup.scene)

    first, plain, again, other = (
        drawing.build_possible_world(task(view=View.OBLIQUE), catalog, seed, GRIPPER, build)
        for seed in (1, 1, 1, 2)
    )
    assert first.rejections["not_at_rest"] == 1
    assert first.rejected == sum(first.rejections.values())
    assert plain == again
    assert other.setup == built[-1] != plain.setup
    assert other.setup.camera.view is View.OBLIQUE
    assert other.setup.depth_noise_seed != plain.setup.depth_noise_seed


def test_what_has_come_to_rest_on_the_object_may_be_moved(catalog):
    stick = solid("stick", (0.1, 0.02, 0.015), (0.5, -0.2), 0.03)
    settled = by_name(BAR, BIN, stick, solid("lump", CUBE, (0.65, -0.3)))
    under = task(Start.UNDER_PILE)
    draw = drawing.build_possible_world(under, catalog, 1, GRIPPER, lambda _: settled)
    assert draw.setup.scene.tasks[0].may_move == ("stick",)


def test_a_task_that_no_layout_allows_is_refused(catalog, monkeypatch):
    monkeypatch.setattr(drawing, "_MAX_DRAWS", 2)
    openings = tuple(o.model_copy(update={"width_m": o.width_m / 10}) for o in GRIPPER.openings)
    narrow = GRIPPER.model_copy(update={"openings": openings})
    with pytest.raises(InputError, match=r"no_grasp.*--only"):
        drawing.build_possible_world(task(), catalog, 1, narrow, pytest.fail)


def test_things_that_lie_or_lean_on_a_body_rest_on_it_but_its_neighbours_do_not():
    plank = SceneObject(name="plank", shape="box", size=(0.1, 0.03, 0.004), at=(0, 0))
    # One end of the plank is on the table, and it lies across the bar's upper edge.
    tilt = np.radians(25)
    foot_x_m = 0.515 + 0.03 / np.tan(tilt)
    center_m = np.array([foot_x_m, -0.17, 0]) + transform_from_rpy((0, 0, 0), (0, tilt, 0))[
        :3, :3
    ] @ (-0.05, 0, 0.002)
    bodies = by_name(
        BAR,
        Body(plank, transform_from_rpy(center_m, (0, tilt, 0))),
        solid("lower", (0.03, 0.03, 0.02), (0.5, -0.23), 0.03),
        solid("upper", (0.03, 0.03, 0.02), (0.5, -0.23), 0.05),
        solid("beside", (0.03, 0.03, 0.06), (0.47, -0.19)),
    )
    assert resting_on("bar", bodies) == ["upper", "lower", "plank"]


def test_a_grasp_may_come_from_any_side_but_needs_room(tmp_path):
    assert not has_grasp(solid("wide", (0.09, 0.12, 0.04), (0.5, 0)), [], GRIPPER)
    assert has_grasp(solid("on edge", (0.04, 0.12, 0.09), (0.5, 0)), [], GRIPPER)
    cube = solid("cube", CUBE, (0.5, 0))
    assert not has_grasp(cube, [solid("nest", (0.06, 0.06, 0.05), (0.5, 0), shape="bin")], GRIPPER)
    post = solid("post", (0.04, 0.04, 0.15), (0.5, 0))
    assert has_grasp(post, [solid("roof", (0.3, 0.3, 0.01), (0.5, 0), 0.16)], GRIPPER)
    bowl().export(tmp_path / "bowl.stl")
    wide_bowl = SceneObject(name="bowl", mesh=tmp_path / "bowl.stl", at=(0.5, 0))
    assert has_grasp(stand(wide_bowl, (0.5, 0)), [], GRIPPER)


WALL = solid("wall", (0.02, 0.2, 0.15), (0.56, -0.2))


@pytest.mark.parametrize(
    ("changes", "others", "reason"),
    [
        ({}, [], None),
        ({}, [WALL], None),
        ({"view": View.OBLIQUE}, [WALL], Rejection.HIDDEN),
        ({}, [solid("bar", CUBE, (0.8, -0.2))], Rejection.OUT_OF_REACH),
        ({}, [solid("bar", (0.1, 0.1, 0.03), (0.5, -0.2))], Rejection.NO_GRASP),
        ({}, [solid("bin", (0.06, 0.06, 0.06), (0.5, 0.2), shape="bin")], Rejection.NO_FIT),
        ({}, [solid("bar", CUBE, (0.5, 0.2), 0.005)], Rejection.ALREADY_DONE),
        ({"start": Start.ON_PILE}, [], Rejection.OTHER_LAYOUT),
        ({"start": Start.UNDER_PILE}, [], Rejection.OTHER_LAYOUT),
        ({"relation": GoalRelation.NEAR}, [], None),
    ],
)
def test_a_scene_is_rejected_only_for_its_geometry(changes, others, reason):
    assert why_rejected(task(**changes), by_name(BAR, BIN, *others), GRIPPER) is reason
