"""Which pictures and phrases reach SigLIP2, and how the pictures look by then."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("rapidocr")

from embedded_tables import card, solid, table

from edge_vla_common.cancellation import CancelToken
from edge_vla_reasoning.backends.embedded.reasoner import EmbeddedReasoner
from edge_vla_reasoning.backends.embedded.siglip import Siglip
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.interpreters import load_interpreter


@pytest.fixture(scope="module")
def reasoner():
    return EmbeddedReasoner(EmbeddedSettings(threads=1), load_interpreter())


@pytest.fixture
def shown(reasoner, monkeypatch):
    pictures, encode = [], Siglip.encode_pictures
    monkeypatch.setattr(
        Siglip, "encode_pictures", lambda self, batch: pictures.extend(batch) or encode(self, batch)
    )
    reasoner.forget()
    return pictures


def repainted(scene, paint):
    (entity,) = scene.entities
    picture = entity.picture.copy()
    picture[..., :3] = paint(picture[..., :3])
    return replace(scene, entities=(replace(entity, picture=picture),))


def test_a_character_is_found_without_encoding_those_that_read_otherwise(reasoner, shown):
    plan = reasoner.ground("point at 9", table(card("4"), card("9"), card("K")), CancelToken())
    assert (plan.steps[0].object_id, len(shown)) == (2, 1)


@pytest.mark.parametrize(("rivals", "wordings"), [(0, 1), (1, 2)])
def test_a_thing_with_no_rival_needs_only_one_wording_that_fits(
    reasoner, monkeypatch, rivals, wordings
):
    phrases, encode = [], Siglip.encode_phrases
    monkeypatch.setattr(
        Siglip, "encode_phrases", lambda self, batch: phrases.extend(batch) or encode(self, batch)
    )
    reasoner.forget()
    scene = table(card(corners=3, colour="green"), *[card(corners=10, colour="green")] * rivals)
    plan = reasoner.ground("point at the green triangle emblem", scene, CancelToken())
    assert (plan.steps[0].object_id, len(phrases)) == (1, wordings)


def test_a_picture_is_encoded_once_and_never_stands_in_for_another(reasoner, shown):
    reasoner.prepare(table(solid("box", "red"), solid("box", "red")), CancelToken())
    reasoner.prepare(table(solid("box", "red")), CancelToken())
    assert len(shown) == 1
    reasoner.prepare(table(solid("box", "#fe0000")), CancelToken())
    assert len(shown) == 2


def test_white_paper_is_shown_in_full_light_with_a_clean_rim(reasoner, shown):
    def dim_and_ragged(rgb):
        rgb = rgb // 2
        rgb[:3, ::5] = (110, 80, 40)
        return rgb

    star = table(card(corners=10, colour="gold"))
    for paint in (lambda rgb: rgb, dim_and_ragged, lambda rgb: rgb * (1.0, 0.5, 0.5)):
        reasoner.prepare(repainted(star, paint), CancelToken())
    bright, dim, pink = (picture.astype(int) for picture in shown)
    assert np.abs(bright - dim).max() <= 4
    assert tuple(pink[0, 0]) == (245, 122, 120)
