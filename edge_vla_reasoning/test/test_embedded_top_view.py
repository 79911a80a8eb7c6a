"""Objects seen from straight above, which SigLIP2 names only if the wording says so."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("rapidocr")

from embedded_tables import CAMERA, solid, table

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.scene import CameraView
from edge_vla_reasoning.backends.embedded.reasoner import EmbeddedReasoner
from edge_vla_reasoning.backends.embedded.siglip import Siglip
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.grounding.forms import has_rounded_rim, solid_of
from edge_vla_reasoning.interpreters import load_interpreter

APPLE_RGB = (150, 15, 25)
APPLE_LOGITS = {"apple": 10.9, "circle": 13.3, "apple, top view": 16.8, "circle, top view": 15.0}


@pytest.fixture(autouse=True)
def apple_from_above(monkeypatch):
    """No drawing passes for an apple, so one colour is given the scores that a scanned one gets."""
    encode = Siglip.encode_pictures

    def encode_pictures(self, pictures):
        vectors = encode(self, pictures)
        for index, picture in enumerate(pictures):
            if tuple(picture[112, 112]) == APPLE_RGB:
                phrases = self.encode_phrases(list(APPLE_LOGITS))
                cosines = np.array(list(APPLE_LOGITS.values())) / self.logit_scale
                vectors[index] = np.linalg.lstsq(phrases, cosines, rcond=None)[0]
        return vectors

    monkeypatch.setattr(Siglip, "encode_pictures", encode_pictures)


def with_rounded_rim(entity):
    points_m = entity.points_m.copy()
    points_m[np.linalg.norm((points_m - entity.center_m)[:, :2], axis=1) > 0.029, 2] -= 0.008
    return replace(entity, points_m=points_m)


@pytest.fixture(scope="module")
def scene():
    apple = solid("cylinder", APPLE_RGB, (0.074, 0.074, 0.07))
    scene = table(solid("cylinder", "grey"), solid("ball", "red"), apple, solid("ball", "orange"))
    return replace(
        scene, entities=tuple(with_rounded_rim(e) if e.id == 3 else e for e in scene.entities)
    )


@pytest.fixture(scope="module")
def point_at():
    reasoner = EmbeddedReasoner(EmbeddedSettings(threads=1), load_interpreter())

    def point_at(name, scene):
        try:
            return reasoner.ground(f"point at the {name}", scene, CancelToken()).steps[0].object_id
        except EdgeVlaError as error:
            return error.code

    return point_at


def test_a_fruit_is_recognised_from_above_but_not_by_that_wording_from_the_side(point_at, scene):
    assert point_at("apple", scene) == 3
    low = replace(
        CAMERA, optical_to_base=make_transform(CAMERA.optical_to_base[:3, :3], [2, 0, 0.5])
    )
    assert point_at("apple", replace(scene, views=(CameraView(camera=low),))) is ErrorCode.NOT_FOUND


@pytest.mark.parametrize("name", ["apple", "tomato", "mustard bottle", "lemon"])
def test_a_plain_solid_does_not_pass_for_an_absent_thing(point_at, scene, name):
    plain = replace(scene, entities=tuple(each for each in scene.entities if each.id != 3))
    assert point_at(name, plain) is ErrorCode.NOT_FOUND


def test_a_round_fruit_is_not_a_can(point_at, scene):
    assert [solid_of(scene.entity(each)) for each in (1, 3)] == ["cylinder"] * 2
    assert [has_rounded_rim(scene.entity(each)) for each in (1, 3)] == [False, True]
    assert point_at("can", scene) == 1


def test_a_cup_is_a_container_but_not_the_bin(point_at):
    bin_, cup = solid("bin", "grey", (0.2, 0.2, 0.05)), solid("cylinder", "red", (0.06,) * 3)
    scene = table(cup, bin_)
    scene = replace(scene, entities=tuple(replace(e, is_hollow=True) for e in scene.entities))
    assert point_at("bin", scene) == 2
    assert point_at("container", scene) is ErrorCode.AMBIGUOUS
