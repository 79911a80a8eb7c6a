"""Masks of things that are no primitives, under noise and from the side."""

import cv2
import numpy as np
import pytest
from household_things import OBLIQUE, ball, bottle, mug, true_masks, turned
from shapely.geometry import Point
from synthetic_table import BLUE, GREEN, OVERHEAD, WHITE, Solid, render_posed, ring

from edge_vla_common.scene_analysis.shapes import has_flat_top
from edge_vla_common.types.frames import InstanceMask
from edge_vla_perception.imaging import masks
from edge_vla_perception.perceiver import measure

AT = (0.5, 0.05)
both_views = pytest.mark.parametrize("pose", [OVERHEAD, OBLIQUE], ids=["above", "oblique"])


def measured(thing, *others, pose=OVERHEAD, bleed_px=0, spoil=None):
    """The entity of the first thing. ``spoil`` may change the depth, given the thing's pixels."""
    frame = render_posed([x for parts in (thing, *others) for x in parts], pose, noise_seed=1)
    region = true_masks([thing, *others], pose)[0]
    if spoil:
        spoil(frame.depth_m, region)
    instance = InstanceMask.from_image(masks.dilate(region, bleed_px))
    (entity,) = measure(frame, [instance]).detections
    return entity


def assert_round(entity, diameter_m, height_m, tolerance_m, at=AT):
    assert entity.outline.hausdorff_distance(Point(at).buffer(diameter_m / 2)) < tolerance_m
    assert entity.top_z_m == pytest.approx(height_m, abs=tolerance_m)


def test_a_bottle_gets_its_unseen_back():
    entity = measured(bottle(AT), pose=OBLIQUE)
    assert_round(entity, 0.07, 0.18, 0.005)
    assert (entity.is_solid, entity.visible_fraction) == (True, 1)


@both_views
def test_a_block_has_a_flat_top_and_a_ball_has_none(pose):
    assert has_flat_top(measured([Solid(AT, (0.04, 0.04, 0.08), yaw_deg=45)], pose=pose))
    assert not has_flat_top(measured([Solid(AT, shape="sphere")], pose=pose))


@both_views
def test_a_tool_includes_an_end_that_is_lower_than_the_noise(pose):
    tool = [Solid((0.5, 0.0), (0.03, 0.1, 0.015)), Solid((0.5, 0.09), (0.02, 0.08, 0.002))]
    assert measured(tool, pose=pose).size_m.max() == pytest.approx(0.18, abs=0.006)


@pytest.mark.parametrize(
    ("sizes_m", "is_solid"),
    [
        ([(0.03, 0.2, 0.007), (0.2, 0.03, 0.007)], True),
        ([(0.03, 0.2, 0.001), (0.2, 0.03, 0.001)], False),
        ([(0.2, 0.2, 0.007)], False),
    ],
    ids=["tool", "print", "mat"],
)
def test_in_stereo_depth_a_low_thing_with_an_open_shape_is_a_solid(sizes_m, is_solid):
    def warp(depth_m, _):
        errors_m = cv2.resize(np.random.default_rng(0).normal(0, 0.0035, (32, 42)), (640, 480))
        depth_m[:] = cv2.medianBlur(np.nan_to_num(depth_m, nan=1.0), 5) + errors_m

    assert measured([Solid(AT, each) for each in sizes_m], spoil=warp).is_solid == is_solid


@pytest.mark.filterwarnings("error")
def test_a_wide_strip_without_depth_lies_on_the_table():
    def blank(depth_m, region):
        depth_m[region] = np.nan

    entity = measured([Solid(AT, (0.02, 0.3, 0.004))], pose=OBLIQUE, spoil=blank)
    assert entity.size_m.max() == pytest.approx(0.3, abs=0.02)
    assert entity.height_m < 0.03


def test_a_mask_that_bleeds_onto_a_thing_behind_does_not_reach_it():
    wall = [Solid((0.36, 0.05), (0.04, 0.2, 0.2), BLUE)]
    assert_round(measured(bottle(AT), wall, pose=OBLIQUE, bleed_px=2), 0.07, 0.18, 0.007)


def test_depth_that_is_smeared_behind_an_edge_does_not_lengthen_a_box():
    def smear(depth_m, _):
        depth_m[:] = cv2.blur(cv2.medianBlur(np.nan_to_num(depth_m), 5), (7, 7))

    entity = measured([Solid(AT, (0.05, 0.07, 0.12))], pose=OBLIQUE, spoil=smear)
    assert entity.size_m == pytest.approx((0.05, 0.07, 0.12), abs=0.012)


def test_a_can_that_the_image_cuts_off_is_completed_and_not_fully_visible():
    at = (0.5, 0.445)
    entity = measured([Solid(at, (0.08, 0.08, 0.04), shape="cylinder")])
    assert_round(entity, 0.08, 0.04, 0.006, at)
    assert 0.5 < entity.visible_fraction < 0.9


def test_a_box_whose_corner_is_covered_keeps_that_corner():
    cover = [Solid((0.55, 0.1), (0.06, 0.06, 0.02), BLUE, 45, bottom=0.03)]
    entity = measured([Solid(AT, (0.1, 0.1, 0.03))], cover)
    assert entity.outline.area == pytest.approx(0.01, rel=0.06)
    assert entity.visible_fraction < 0.95


@both_views
@pytest.mark.parametrize("contents", [[], ball(AT, 0.05, bottom=0.005)], ids=["empty", "filled"])
def test_a_mug_is_hollow_and_its_points_cover_its_rim_and_handle(pose, contents):
    entity = measured(mug(AT), contents, pose=pose)
    assert (entity.is_hollow, entity.visible_fraction) == (True, 1)
    rim_m = entity.points_m[entity.points_m[:, 2] > 0.07, :2] - AT
    assert np.histogram(np.arctan2(*rim_m.T), 12, (-np.pi, np.pi))[0].all()
    assert entity.points_m[:, 1].max() == pytest.approx(AT[1] + 0.073, abs=0.004)
    assert len(entity.points_m) <= 1500


NOT_HOLLOW = {
    "can": [Solid(AT, (0.08, 0.08, 0.095), shape="cylinder"), *ring(AT, 0.04, 0.005, WHITE, 0.095)],
    "lying cup": [turned(Solid(AT, (0.07, 0.07, 0.09), shape="cylinder"), (90, 0, 30), 0.035)],
    "plate": [
        Solid(AT, (0.14, 0.14, 0.005), shape="cylinder"),
        *(x for turn in (0.066, 0.069) for x in ring(AT, turn, 0.016, WHITE)),
    ],
    "clamp": [
        Solid((0.5, 0.0), (0.1, 0.02, 0.03)),
        *(Solid((x, 0.05), (0.02, 0.1, 0.03)) for x in (0.46, 0.54)),
    ],
}


@both_views
@pytest.mark.parametrize("name", NOT_HOLLOW)
def test_what_has_no_opening_is_solid(name, pose):
    assert measured(NOT_HOLLOW[name], pose=pose).is_solid


def test_a_glass_with_no_depth_gets_its_shape_from_its_silhouette():
    def clear(depth_m, region):
        depth_m[region] = np.nan

    entity = measured([Solid(AT, (0.06, 0.06, 0.12), shape="cylinder")], pose=OBLIQUE, spoil=clear)
    assert_round(entity, 0.06, 0.125, 0.008)
    assert len(entity.points_m) > 100


def test_a_little_depth_gives_the_height_of_a_shiny_box_from_above():
    def shiny(depth_m, region):
        depth_m[region & (np.arange(640) < np.nonzero(region)[1].max() - 8)] = np.nan

    entity = measured([Solid(AT, (0.05, 0.08, 0.03))], spoil=shiny)
    assert entity.size_m == pytest.approx((0.05, 0.08, 0.03), abs=0.004)
    assert len(entity.points_m) > 100


@both_views
@pytest.mark.parametrize(("thickness_m", "is_solid"), [(0.003, True), (0.001, False)])
def test_a_thin_part_is_told_from_a_card_under_noise(pose, thickness_m, is_solid):
    entity = measured([Solid(AT, (0.03, 0.05, thickness_m), GREEN, 20)], pose=pose)
    assert entity.is_solid == is_solid
    assert sorted(entity.size_m) == pytest.approx((thickness_m, 0.03, 0.05), abs=0.003)
