"""What every installed `Segmenter` must do."""

import numpy as np
import pytest
from synthetic_table import BLUE, GREEN, OVERHEAD, Solid, pitched, render, render_posed, true_mask

from edge_vla_common.config.plugins import load_plugin, plugin_names
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.protocols.segmenter import ENTRY_POINT_GROUP
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_perception.perceiver import Perceiver, measure

SOLIDS = [
    Solid((0.45, -0.2), (0.05, 0.07, 0.06), yaw_deg=30),
    Solid((0.6, 0.0), (0.05, 0.05, 0.09), BLUE, shape="cylinder"),
    Solid((0.5, 0.2), (0.06, 0.06, 0.06), GREEN, shape="sphere"),
]


@pytest.fixture(params=plugin_names(ENTRY_POINT_GROUP))
def name(request):
    if request.param == "sam":
        pytest.importorskip("torch")
    return request.param


@pytest.fixture
def segmenter(name):
    return load_plugin(ENTRY_POINT_GROUP, name)()


def assert_one_mask_each(segmenter, frame, solids):
    found = [each.mask.in_image(640, 480) for each in segmenter.segment(frame)]
    assert len(found) == len(solids)
    for solid in solids:
        truth = true_mask([solid], pose=frame.camera.optical_to_base)
        assert max((mask & truth).sum() / (mask | truth).sum() for mask in found) > 0.8


@pytest.mark.parametrize("pose", [OVERHEAD, pitched(35, (1.0, 0, 0.7))], ids=["above", "oblique"])
@pytest.mark.parametrize("noise_seed", [None, 1], ids=["clean", "noisy"])
def test_each_thing_gets_one_mask_and_shadows_get_none(segmenter, pose, noise_seed):
    assert_one_mask_each(segmenter, render_posed(SOLIDS, pose, noise_seed=noise_seed), SOLIDS)


def test_the_answer_describes_the_latest_frame(segmenter):
    for solids in (SOLIDS, [Solid((0.6, -0.1)), SOLIDS[2]], []):
        assert_one_mask_each(segmenter, render_posed(solids), solids)


def test_the_frame_is_not_modified(segmenter):
    frame = render_posed(SOLIDS, noise_seed=1)
    rgb, depth_m = frame.rgb.copy(), frame.depth_m.copy()
    segmenter.segment(frame)
    assert np.array_equal(frame.rgb, rgb)
    assert np.array_equal(frame.depth_m, depth_m, equal_nan=True)


def test_the_result_gives_entities_of_the_right_size_in_the_named_view(segmenter):
    frame = render_posed(SOLIDS, name="side")
    entities = sorted(measure(frame, segmenter.segment(frame)).detections, key=lambda e: e.pixel)
    for entity, solid in zip(entities, SOLIDS, strict=True):
        assert entity.center_m == pytest.approx(solid.to_base[:3, 3], abs=0.005)
        assert sorted(entity.size_m) == pytest.approx(sorted(solid.size), abs=0.006)
        assert entity.view == "side"
        assert entity.mask.in_image(640, 480)[entity.pixel[::-1]]


def test_the_node_uses_the_segmenter_that_its_parameter_names(name, monkeypatch):
    rig = pytest.importorskip("perception_rig")
    plugin = load_plugin(ENTRY_POINT_GROUP, name)
    segment = plugin.segment
    # Only this plug-in omits the things on the left, so the scene shows whether it was used.
    monkeypatch.setattr(
        plugin, "segment", lambda *given: [x for x in segment(*given) if x.mask.origin[0] > 400]
    )
    with rig.running_node({"segmenter": name}) as (_, camera):
        camera.frame = render(SOLIDS)
        (entity,) = camera.scene().entities
    assert entity.center_m[:2] == pytest.approx(SOLIDS[2].at, abs=0.005)


def test_an_unknown_name_is_refused_with_the_choices():
    with pytest.raises(ConfigurationError, match=r"nonesuch.*geometric"):
        Perceiver(PerceptionParameters(segmenter="nonesuch"))
