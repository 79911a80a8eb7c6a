"""Shelves that are found, surfaces that are declared, and the things on both."""

from dataclasses import replace

import numpy as np
import pytest
from shapely.geometry import Polygon
from synthetic_furniture import (
    FROM_THE_ROBOT,
    OVER_THE_EDGE,
    PINE,
    STEEL,
    TOTE_ENTRY,
    TOTE_Z_M,
    shelf,
    surfaces_file,
    tote,
)
from synthetic_table import BLUE, GREEN, OVERHEAD, RED, Solid, arm_over, photograph, render

from edge_vla_common.geometry.transforms import invert, transform_points
from edge_vla_perception.cameras.obstacle_points import obstacle_points
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_perception.perceiver import Perceiver

CUBE = Solid((0.42, -0.1), (0.04, 0.04, 0.04), RED)
CAN = Solid((0.66, 0.2), (0.05, 0.05, 0.08), GREEN, shape="cylinder", bottom=0.14)


def perceive(solids, pose=OVERHEAD, perceiver=None, arm=None, **options):
    return (perceiver or Perceiver()).perceive(render(solids, pose, **options), pose, arm)


def declaring(folder, *entries):
    return Perceiver(PerceptionParameters(surfaces=surfaces_file(folder, *entries)))


def standing(scene):
    """Each entity's surface, and its bottom and top in whole centimetres."""
    return sorted(
        (e.surface, round(100 * e.bottom_z_m), round(100 * e.top_z_m)) for e in scene.entities
    )


def is_solid_at(scene, point_m):
    return any(
        (abs(transform_points(invert(each.solid_to_parent), point_m)) <= each.size_m / 2).all()
        for surface in scene.surfaces
        for each in surface.solids
    )


@pytest.mark.parametrize("noise_seed", [None, 1])
@pytest.mark.parametrize("pose", [OVERHEAD, FROM_THE_ROBOT], ids=["overhead", "oblique"])
@pytest.mark.parametrize("legs", [None, STEEL], ids=["side walls", "dark legs"])
def test_a_shelf_is_a_surface_and_no_entity(legs, pose, noise_seed):
    scene = perceive([*shelf(legs=legs), CAN, CUBE], pose, noise_seed=noise_seed)
    _, board = scene.surfaces
    assert (board.name, board.z_m) == ("shelf", pytest.approx(0.14, abs=0.002))
    assert Polygon(board.outline_m).bounds[:3] == pytest.approx((0.59, 0.07, 0.77), abs=0.008)
    assert standing(scene) == [("shelf", 14, 22), ("table", 0, 4)]
    assert is_solid_at(scene, (0.68, 0.22, 0.135))
    assert is_solid_at(scene, (0.595, 0.075, 0.05))  # A leg, or a wall.
    assert not is_solid_at(scene, (0.7, 0.22, 0.16))


def test_the_space_under_a_board_is_solid_only_where_it_is_unseen():
    inside = Solid((0.62, 0.2), (0.04, 0.04, 0.04), BLUE)
    scene = perceive([*shelf(heights=(0.2,), size=(0.26, 0.3)), inside], FROM_THE_ROBOT)
    assert standing(scene) == [("table", 0, 4)]
    assert not is_solid_at(scene, (0.62, 0.2, 0.1))
    assert not is_solid_at(scene, (0.66, 0.27, 0.1))
    assert is_solid_at(scene, (0.79, 0.22, 0.1))


@pytest.mark.parametrize("noise_seed", [None, 2])
def test_two_boards_with_a_back(noise_seed):
    things = [replace(CAN, bottom=0.27), Solid((0.63, 0.25), (0.04, 0.04, 0.04), BLUE, bottom=0.06)]
    solids = [*shelf(heights=(0.06, 0.27), back_m=0.34), *things]
    scene = perceive(solids, FROM_THE_ROBOT, noise_seed=noise_seed)
    assert [each.name for each in scene.surfaces] == ["table", "top shelf", "bottom shelf"]
    assert standing(scene) == [("bottom shelf", 6, 10), ("top shelf", 27, 35)]
    assert is_solid_at(scene, (0.763, 0.3, 0.32))
    assert not is_solid_at(scene, (0.62, 0.15, 0.15))


@pytest.mark.parametrize("pose", [OVERHEAD, FROM_THE_ROBOT], ids=["overhead", "oblique"])
def test_a_large_box_and_a_packet_on_a_prop_stay_things(pose):
    box = Solid((0.65, 0.2), (0.2, 0.25, 0.1), PINE)
    prop = Solid((0.6, -0.2), (0.06, 0.06, 0.08), BLUE)
    packet = Solid((0.6, -0.2), (0.16, 0.21, 0.03), photograph(3), bottom=0.08)
    scene = perceive([box, prop, packet], pose, noise_seed=1)
    assert len(scene.surfaces) == 1
    assert {10, 11} <= {top for *_, top in standing(scene)}


def test_a_shelf_stays_known_while_hidden_and_is_dropped_once_gone():
    perceiver, (hand, arm) = Perceiver(), arm_over((0.6, 0.16), bottom=0.4, radius=0.1)
    first = perceive([*shelf(), CUBE], perceiver=perceiver)
    hidden = perceive([*shelf(), CUBE, hand], perceiver=perceiver, arm=arm)
    assert hidden.surfaces[1].outline_m == pytest.approx(first.surfaces[1].outline_m)
    assert len(perceive([CUBE], perceiver=perceiver).surfaces) == 1


def test_a_thing_keeps_its_id_on_the_way_to_the_shelf():
    perceiver = Perceiver()
    (before,) = perceive([*shelf(), CUBE], perceiver=perceiver).entities
    perceiver.note_held(before.id)
    shelved = replace(CUBE, at=(0.66, 0.2), bottom=0.14)
    (after,) = perceive([*shelf(), shelved], perceiver=perceiver).entities
    assert (after.id, after.surface) == (before.id, "shelf")


@pytest.mark.parametrize("noise_seed", [None, 1])
@pytest.mark.parametrize("rim_z_m", [-0.02, 0.05])
def test_things_in_a_declared_tote_are_measured_from_its_floor(tmp_path, rim_z_m, noise_seed):
    solids = [*tote(rim_z_m), replace(CAN, at=(0.45, -0.77), bottom=TOTE_Z_M)]
    solids.append(replace(CUBE, at=(0.45, -0.35)))
    perceiver = declaring(tmp_path, TOTE_ENTRY.replace("-0.1", "-0.11"))  # Measured by tape.
    scene = perceive(solids, OVER_THE_EDGE, perceiver, noise_seed=noise_seed)
    assert scene.surfaces[1].z_m == pytest.approx(TOTE_Z_M, abs=0.002)
    assert standing(scene) == [("table", 0, 4), ("tote", -10, -2)]
    assert rim_z_m < 0 or is_solid_at(scene, (0.45, -0.888, 0.04))

    depth_m = render(solids, OVER_THE_EDGE).depth_m
    points_m = obstacle_points(depth_m, scene.camera, 0.0, scene.surfaces[1:])
    assert np.linalg.norm(points_m - (0.45, -0.77, -0.02), axis=1).min() < 0.01


def test_headroom_is_a_ceiling_that_survives_the_message(tmp_path):
    pytest.importorskip("rclpy")
    from edge_vla_common.ros import conversions

    entry = "{name: ledge, height: 0.14, at: [0.68, 0.22], size: [0.18, 0.3], headroom: 0.2}"
    scene = perceive([*shelf(), CAN], perceiver=declaring(tmp_path, entry))
    scene = conversions.scene_from_message(conversions.scene_to_message(scene))
    assert standing(scene) == [("ledge", 14, 22)]
    assert is_solid_at(scene, (0.68, 0.22, 0.35))
    assert not is_solid_at(scene, (0.68, 0.22, 0.3))


@pytest.mark.parametrize("z_m", [-0.1, 0.15])
def test_a_declared_surface_that_is_not_there_is_no_place(tmp_path, z_m):
    entry = f"{{name: stand, height: {z_m}, at: [0.6, 0.2], size: [0.2, 0.2]}}"
    scene = perceive([CUBE], perceiver=declaring(tmp_path, entry))
    assert len(scene.surfaces) == 1
    assert "'stand' is declared" in scene.warnings[0]
    assert is_solid_at(scene, (0.6, 0.2, 0.14)) == (z_m > 0)  # It may be of glass.
