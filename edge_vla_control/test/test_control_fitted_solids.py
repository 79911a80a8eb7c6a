"""Collision solids fitted to points, judged against the shapes that the points came from."""

from dataclasses import replace

import numpy as np
import pytest
from control_scenes import CAMERA, arc, bowl_m, mug_m, scanned, scene_of, thing, tray_m

from edge_vla_common.geometry.transforms import invert, transform_points
from edge_vla_common.types.scene import Mask
from edge_vla_common.types.solid import Shape
from edge_vla_control.model.fitted_solids import with_fitted_solids
from edge_vla_control.model.shapes import solids_of

AT = np.array([0.5, 0.1])


def fitted(entity, *others):
    return with_fitted_solids(scene_of(entity, *others)).entities[0]


def covers(entity, points_m, margin_m=0.0):
    """For each point, whether one of the entity's solids is within a margin of it."""
    found = []
    for solid in solids_of(entity):
        local_m = np.abs(transform_points(invert(solid.solid_to_parent), np.atleast_2d(points_m)))
        if solid.shape is Shape.CYLINDER:
            local_m[:, 0] = np.hypot(local_m[:, 0], local_m[:, 1])
        found.append((local_m <= solid.size_m / 2 + margin_m).all(axis=1))
    return np.any(found, axis=0)


@pytest.mark.parametrize("shape", ["box", "cylinder", "sphere", "bin"])
def test_a_plain_shape_gets_no_solids_of_its_own(shape):
    size_m = (0.18, 0.14, 0.05) if shape == "bin" else (0.05,) * 3
    assert not fitted(thing(1, AT, size_m, shape, yaw=0.4)).collision_solids


@pytest.mark.parametrize("yaw", [0.0, 0.7])
def test_a_bananas_hollow_side_is_free_unless_it_is_hidden(yaw):
    banana = arc(1, AT, yaw=yaw)
    hollow_m = (*(AT + 0.062 * np.array([np.cos(yaw), np.sin(yaw)])), 0.01)
    assert covers(fitted(banana), banana.points_m, 1e-4).all()
    assert covers(fitted(banana), banana.points_m * (1, 1, 0.05)).all()
    assert not covers(fitted(banana), hollow_m)
    assert covers(fitted(replace(banana, visible_fraction=0.5)), hollow_m)
    left, top = CAMERA.project(np.array(hollow_m)).astype(int) - 30
    screen = replace(thing(2, (0.3, 0.3)), mask=Mask((left, top), np.ones((60, 60), bool)))
    assert covers(fitted(banana, screen), hollow_m)


@pytest.mark.parametrize("height_of", [bowl_m, mug_m, tray_m])
def test_a_containers_solids_follow_its_surface(height_of):
    container = fitted(scanned(1, AT, height_of, is_hollow=True))
    xy_m = np.random.default_rng(5).uniform(-0.14, 0.14, (20_000, 2))
    surface_m = np.column_stack([xy_m + AT, height_of(*xy_m.T)])
    assert covers(container, surface_m[surface_m[:, 2] > 0], 0.004).all()
    # The space 8 mm above the surface is free, apart from that next to a wall.
    nearby_m = np.max([height_of(*(xy_m + 0.006 * np.array(d)).T) for d in _AROUND], axis=0)
    assert not covers(container, np.column_stack([xy_m + AT, nearby_m + 0.008])).any()


_AROUND = [(x, y) for x in (-1, -0.5, 0, 0.5, 1) for y in (-1, -0.5, 0, 0.5, 1)]


def test_fingers_can_straddle_a_mugs_wall():
    mug = fitted(scanned(1, AT, mug_m, is_hollow=True))
    is_covered = covers(
        mug, [(AT[0] - radius_m, AT[1], 0.07) for radius_m in (0.037, 0.043, 0.049)]
    )
    assert is_covered.tolist() == [False, True, False]


def test_a_wall_that_the_camera_cannot_see_is_completed():
    bowl = scanned(1, AT, bowl_m, is_hollow=True)
    is_seen = (bowl.points_m[:, 0] < AT[0]) | (bowl.points_m[:, 2] > 0.045)
    assert covers(
        fitted(replace(bowl, points_m=bowl.points_m[is_seen])), bowl.points_m, 0.004
    ).all()
