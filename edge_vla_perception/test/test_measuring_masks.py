"""A segmenter that returns only masks must give full entities."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_table import (
    GREEN,
    OVERHEAD,
    Solid,
    arm_over,
    card,
    glyph,
    open_bin,
    render,
    render_posed,
    true_mask,
)
from test_perceiver import ASSORTED, assert_found, both_sensors, entity_for

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.frames import InstanceMask
from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_perception.perceiver import Perceiver, measure
from edge_vla_perception.segmentation.geometric import GeometricSegmenter


def perceive(monkeypatch, regions, solids, arm=None, **options):
    instances = [InstanceMask.from_image(region) for region in regions]
    monkeypatch.setattr(GeometricSegmenter, "segment", lambda *_: instances)
    return Perceiver(PerceptionParameters(segmenter="geometric")).perceive(
        render(solids, **options), OVERHEAD, arm
    )


@both_sensors
def test_masks_give_cards_and_solids(monkeypatch, noise_seed):
    regions = [true_mask([solid]) for solid in ASSORTED]
    scene = perceive(monkeypatch, regions, ASSORTED, noise_seed=noise_seed)
    assert_found(scene, ASSORTED)
    assert all(len(entity.points_m) and entity.picture[..., 3].any() for entity in scene.entities)


def test_a_loose_mask_does_not_enlarge_a_solid(monkeypatch):
    box = Solid((0.5, 0.1), (0.05, 0.07, 0.06), yaw_deg=30)
    assert_found(perceive(monkeypatch, [masks.dilate(true_mask([box]), 4)], [box]), [box])


@pytest.mark.parametrize("floor_m", [0.001, 0.005])
def test_masks_give_a_container_and_its_contents(monkeypatch, floor_m):
    floor, *walls = open_bin((0.6, 0.2))
    parts = [replace(floor, size=(0.18, 0.18, floor_m)), *walls]
    cube = Solid((0.58, 0.17), (0.04,) * 3, GREEN, bottom=floor_m)
    regions = [true_mask(parts, [cube]), true_mask([cube], parts)]
    scene = perceive(monkeypatch, regions, [*parts, cube])
    (container,) = (entity for entity in scene.entities if entity.is_hollow)
    assert container.size_m == pytest.approx((0.18, 0.18, 0.05), abs=0.005)
    assert entity_for(scene, cube).support_id == container.id


def test_a_card_keeps_its_id_when_it_is_moved(monkeypatch):
    perceiver, ids = Perceiver(PerceptionParameters(segmenter="geometric")), []
    for at, yaw_deg in (((0.5, 0.1), 10), ((0.4, -0.2), -20)):
        solid = card(at, glyph("3"), yaw_deg)
        instances = [InstanceMask.from_image(true_mask([solid]))]
        monkeypatch.setattr(GeometricSegmenter, "segment", lambda *_, found=instances: found)
        ids += [entity.id for entity in perceiver.perceive(render([solid]), OVERHEAD).entities]
    assert ids == [1, 1]


def test_masks_that_are_empty_on_the_robot_or_out_of_range_are_dropped():
    hand, arm = arm_over((0.5, 0.0))
    solids = [hand, Solid((0.4, 0.2)), Solid((0.16, -0.2), (0.03,) * 3)]
    frame = render_posed(solids, arm=arm)
    frame = replace(frame, workspace=replace(frame.workspace, x_range_m=(0.3, 0.85)))
    regions = [np.zeros((480, 640), bool), *(true_mask([solid]) for solid in solids)]
    assert all(region.any() for region in regions[1:])
    (entity,) = measure(frame, [InstanceMask.from_image(each) for each in regions]).detections
    assert entity.center_m[:2] == pytest.approx((0.4, 0.2), abs=0.002)


def test_a_thing_with_no_depth_that_is_seen_from_above_has_no_known_height():
    box = Solid((0.5, 0.1))
    frame, region = render_posed([box]), true_mask([box])
    frame.depth_m[masks.dilate(region, 2)] = np.nan
    (entity,) = measure(frame, [InstanceMask.from_image(region)]).detections
    assert (entity.is_solid, len(entity.points_m)) == (True, 0)


@pytest.mark.parametrize(
    "mask",
    [
        Mask((635, 0), np.ones((9, 9), bool)),
        Mask((-1, 0), np.ones((9, 9), bool)),
        Mask((0, 0), np.ones((9, 9), np.uint8)),
        Mask((0, 0), np.ones((1, 9, 9), bool)),
    ],
)
def test_a_malformed_mask_is_explained(mask):
    with pytest.raises(EdgeVlaError, match="boolean, and lie within the image"):
        measure(render_posed([]), [InstanceMask(mask)])
