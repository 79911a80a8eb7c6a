"""The sam segmenter with the real model, on generated frames."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from synthetic_table import (
    BLUE,
    GREEN,
    OVERHEAD,
    WHITE,
    Solid,
    arm_over,
    card,
    glyph,
    open_bin,
    photograph,
    pitched,
    render_posed,
    ring,
    true_mask,
)

from edge_vla_common.errors import EdgeVlaError
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.imaging import masks
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_perception.segmentation.learned import segmenter, weights
from edge_vla_perception.segmentation.learned.segmenter import SamSegmenter

pytest.importorskip("torch")

OBLIQUE = pitched(45, (1.15, 0, 0.65))
MUG = [
    *ring((0.45, -0.1), 0.04, 0.08, GREEN),
    Solid((0.45, -0.1), (0.08, 0.08, 0.006), GREEN, shape="cylinder"),
    *(Solid((0.45, -0.046), (0.012, 0.026, 0.008), GREEN, bottom=z) for z in (0.02, 0.06)),
    Solid((0.45, -0.03), (0.012, 0.008, 0.048), GREEN, bottom=0.02),
]
BOTTLE = [
    Solid((0.5, 0.1), (0.06, 0.06, 0.085), BLUE, shape="cylinder"),
    Solid((0.5, 0.1), (0.06, 0.06, 0.06), BLUE, shape="sphere", bottom=0.055),
    Solid((0.5, 0.1), (0.03, 0.03, 0.02), WHITE, shape="cylinder", bottom=0.11),
]
SCREWDRIVER = [
    Solid((0.63, -0.06), (0.028, 0.1, 0.028), (220, 190, 30)),
    Solid((0.63, 0.04), (0.008, 0.1, 0.008), (70, 70, 80), bottom=0.01),
]
THINGS = [MUG, BOTTLE, SCREWDRIVER]


def solids_of(things):
    return [solid for thing in things for solid in thing]


def assert_one_mask_each(instances, things, pose=OVERHEAD):
    found = [each.mask.in_image(640, 480) for each in instances]
    assert len(found) == len(things)
    for thing in things:
        truth = true_mask(thing, solids_of(each for each in things if each is not thing), pose)
        assert max((mask & truth).sum() / (mask | truth).sum() for mask in found) > 0.75


@pytest.fixture
def looks(monkeypatch):
    """The pixels for which SAM was asked, one array for each time."""
    asked, draw = [], segmenter.draw_masks
    monkeypatch.setattr(
        segmenter, "draw_masks", lambda *given: asked.append(given[2]) or draw(*given)
    )
    return asked


@pytest.mark.slow
@pytest.mark.parametrize("pose", [OVERHEAD, OBLIQUE], ids=["above", "oblique"])
def test_handles_caps_and_shafts_stay_on_their_things(pose):
    frame = render_posed(solids_of(THINGS), pose, noise_seed=1)
    assert_one_mask_each(SamSegmenter().segment(frame), THINGS, pose)


@pytest.mark.slow
def test_smoothed_depth_and_jpeg_give_things_and_no_shadows():
    frame = render_posed(solids_of(THINGS), OBLIQUE)
    warp_m = cv2.resize(np.random.default_rng(0).normal(0, 0.003, (24, 32)), (640, 480))
    depth_m = cv2.GaussianBlur(frame.depth_m, (0, 0), 1.5) + warp_m.astype(np.float32)
    jpeg = cv2.imencode(".jpg", frame.rgb, (cv2.IMWRITE_JPEG_QUALITY, 75))[1]
    frame = replace(frame, depth_m=depth_m, rgb=cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    assert segmenter.height_map_of(frame).blurs_edges
    assert_one_mask_each(SamSegmenter().segment(frame), THINGS, OBLIQUE)


@pytest.mark.slow
def test_only_what_has_changed_is_segmented_again(looks):
    subject = SamSegmenter()
    for seed in (1, 2):
        subject.segment(render_posed(solids_of(THINGS), noise_seed=seed))
    assert len(looks) == 1
    moved = [MUG, [replace(each, at=(0.42, 0.22)) for each in BOTTLE], SCREWDRIVER]
    assert_one_mask_each(subject.segment(render_posed(solids_of(moved), noise_seed=3)), moved)
    assert len(looks) == 2
    assert not (looks[1] & true_mask(MUG)).any()
    gone = [MUG, SCREWDRIVER]
    assert_one_mask_each(subject.segment(render_posed(solids_of(gone), noise_seed=4)), gone)
    assert len(looks) == 2


@pytest.mark.parametrize("noise_seed", [None, 1], ids=["clean", "noisy"])
def test_boxes_balls_bins_and_cards_need_no_model(looks, noise_seed):
    hand, arm = arm_over((0.4, 0.0))
    solids = [
        Solid((0.42, -0.25), (0.05, 0.07, 0.06), photograph(2), 30),
        Solid((0.65, -0.25), (0.05, 0.05, 0.09), BLUE, shape="cylinder"),
        Solid((0.65, -0.05), look=GREEN, shape="sphere"),
        Solid((0.6, 0.2), bottom=0.005),
        card((0.36, 0.25), glyph("3")),
    ]
    frame = render_posed([*solids, *open_bin((0.6, 0.2)), hand], arm=arm, noise_seed=noise_seed)
    assert len(SamSegmenter().segment(frame)) == len(solids) + 1
    assert not looks


def test_missing_weights_name_the_remedy(monkeypatch):
    monkeypatch.setattr(weights, "cached_weights", lambda: None)
    with pytest.raises(EdgeVlaError, match=r"model pull sam2\.1-tiny.*geometric"):
        SamSegmenter()


@pytest.mark.parametrize(
    ("lacking", "remedy"), [("has_torch", "PyTorch"), ("cached_weights", "model pull sam2.1-tiny")]
)
def test_the_default_is_geometric_only_if_sam_cannot_run_and_says_so(monkeypatch, lacking, remedy):
    default = PerceptionParameters().segmenter
    assert (weights.resolve_segmenter(default), weights.fallback_notice(default)) == ("sam", "")
    monkeypatch.setattr(weights, lacking, lambda: None)
    assert weights.resolve_segmenter(default) == "geometric"
    assert remedy in weights.fallback_notice(default)
    assert not weights.fallback_notice("geometric")


def test_a_small_thing_on_a_large_one_outdates_its_mask():
    plate = Solid((0.5, 0.0), (0.34, 0.34, 0.02), WHITE, shape="cylinder")
    die = Solid((0.5, 0.0), (0.016,) * 3, BLUE, bottom=0.02)
    posed = [render_posed(e, noise_seed=n) for n, e in enumerate(([plate], [plate], [plate, die]))]
    first, *later = (Frame(e.rgb, e.depth_m, Lens(e.camera.intrinsics)) for e in posed)
    inside, height_map = true_mask([plate]), segmenter.height_map_of(posed[0])
    memory = segmenter._Memory(first, list(masks.components(inside)), inside)
    kept = [segmenter._unchanged(memory, e, height_map, np.zeros_like(inside))[0] for e in later]
    assert list(map(len, kept)) == [1, 0]
