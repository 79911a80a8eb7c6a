"""Real things, which are named from their photos and their measured sizes."""

import zlib
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("rapidocr")

from embedded_tables import solid, table
from PIL import Image, ImageDraw, ImageFont

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.backends.embedded import feature_cache
from edge_vla_reasoning.backends.embedded.reasoner import EmbeddedReasoner
from edge_vla_reasoning.backends.embedded.siglip import Siglip
from edge_vla_reasoning.backends.embedded.vocabulary import PHOTO
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.grounding.appearance import catalogue_view
from edge_vla_reasoning.interpreters import load_interpreter

LOOKS = {}  # By a photo's middle pixels: what it looks like.


@pytest.fixture(autouse=True)
def scripted_photos(monkeypatch):
    """No drawing passes for a photograph, so each one is given the embedding of its caption."""
    encode = Siglip.encode_pictures

    def encode_pictures(self, pictures):
        if names := LOOKS.get(pictures[0][160, 100:120].tobytes()):
            phrases = self.encode_phrases([PHOTO.format(each) for each in ("thing", *names)])
            logits = np.array([5] + [15] * len(names))  # As a real photo scores.
            return np.linalg.lstsq(phrases, logits / self.logit_scale, rcond=None)[0][None]
        return encode(self, pictures)

    monkeypatch.setattr(Siglip, "encode_pictures", encode_pictures)
    monkeypatch.setattr(feature_cache, "_SMALL_PX", 0)  # A second view would have no caption.


def photo(*looks, size_cm, shape="cylinder", rgb=(150, 40, 40), text="", turn_deg=0):
    grain = np.random.default_rng(zlib.crc32(repr((looks, text)).encode())).normal(
        0, 9, (56, 56, 3)
    )
    picture = Image.fromarray((grain + rgb).astype(np.uint8)).resize((224, 224))
    ImageDraw.Draw(picture).text((112, 112), text, "white", ImageFont.load_default(38), anchor="mm")
    picture = picture.rotate(turn_deg)
    LOOKS[np.asarray(picture)[160, 100:120].tobytes()] = looks
    return (*solid(shape, "red", np.divide(size_cm, 100))[:3], picture)


APPLE, MUG = photo("apple", size_cm=(8, 8, 7), shape="ball"), photo("mug", size_cm=(10, 10, 9))
SOUP = photo("soup can", size_cm=(7, 7, 11), text="TOMATO")


@pytest.fixture(scope="module")
def point_at():
    reasoner = EmbeddedReasoner(EmbeddedSettings(threads=1), load_interpreter())

    def point_at(name, scene):
        try:
            return reasoner.ground(f"point at the {name}", scene, CancelToken()).steps[0].object_id
        except EdgeVlaError as error:
            return error.code

    return point_at


@pytest.mark.parametrize(
    ("name", "expected"),
    [("apple", 1), ("fruit", 1), ("mug", 2), ("can", 3), ("soup", 3), ("can of soup", 3)],
)
def test_a_name_a_class_or_the_contents_find_a_thing(point_at, name, expected):
    assert point_at(name, table(APPLE, MUG, SOUP)) == expected


def test_an_absent_thing_is_not_found_whatever_a_package_says(point_at):
    assert point_at("stapler", table(APPLE, MUG, SOUP)) is ErrorCode.NOT_FOUND
    assert point_at("tomato", table(MUG, SOUP)) is ErrorCode.NEEDS_CONFIRMATION


def test_size_tells_apart_things_that_look_the_same(point_at):
    cans = [photo("sardine can", "coffee can", size_cm=s) for s in ((9, 9, 3), (11, 11, 16))]
    assert [point_at(name, table(*cans)) for name in ("sardine can", "coffee can")] == [1, 2]


def test_colour_tells_apart_things_that_look_the_same(point_at):
    fruit = [
        photo("lemon", "lime", each, size_cm=(5, 5, 5), shape="ball", rgb=rgb)
        for each, rgb in (("fruit", (200, 180, 40)), ("citrus", (60, 160, 40)))
    ]
    assert [point_at(name, table(*fruit)) for name in ("lemon", "lime")] == [1, 2]


def test_contents_may_be_named_more_closely_than_they_are_listed(point_at):
    assert point_at("chicken soup", table(APPLE, MUG, SOUP)) == 3


def test_another_word_for_a_listed_thing_finds_it(point_at):
    assert point_at("allen key", table(MUG, photo("hex key", size_cm=(10, 3, 1), shape="box"))) == 2


def test_the_second_view_shows_a_dark_thing_alone_and_brighter():
    picture = np.full((224, 224, 4), (0, 200, 0, 0), np.uint8)
    picture[40:184, 40:184] = (60, 10, 10, 255)
    view = catalogue_view(picture)
    assert view.shape == (224, 224, 3)
    assert view[112, 112].tolist() == [120, 20, 20]
    assert (view[:72] == 255).all()


def test_two_of_a_kind_lead_to_a_question(point_at):
    bottles = [photo(name, size_cm=(7, 7, 20)) for name in ("water bottle", "ketchup bottle")]
    assert point_at("bottle", table(*bottles)) is ErrorCode.AMBIGUOUS


def test_a_brand_is_read_upside_down(point_at):
    box = photo("food box", size_cm=(18, 12, 5), shape="box", text="ZORVANE", turn_deg=180)
    assert point_at("zorvane", table(MUG, box)) == 2


@pytest.mark.parametrize("name", ["apple", "tomato", "mustard bottle", "lemon"])
def test_a_plain_solid_does_not_pass_for_an_absent_thing(point_at, name):
    plain = table(solid("cylinder", "grey"), solid("ball", "red"), solid("ball", "orange"))
    assert point_at(name, plain) is ErrorCode.NOT_FOUND


def test_paint_hides_a_material(point_at):
    assert point_at("red wooden block", table(solid("box", "blue"), solid("box", "red"))) == 2


def test_a_cup_is_a_container_but_not_the_bin(point_at):
    bin_, cup = solid("bin", "grey", (0.2, 0.2, 0.05)), solid("cylinder", "red", (0.06,) * 3)
    scene = table(cup, bin_)
    scene = replace(scene, entities=tuple(replace(e, is_hollow=True) for e in scene.entities))
    assert point_at("bin", scene) == 2
    assert point_at("container", scene) is ErrorCode.AMBIGUOUS


def test_a_real_ball_has_no_rival_in_plain_solids_of_other_shapes(point_at):
    ball = photo("ping pong ball", size_cm=(4, 4, 4), shape="ball")
    others = (
        solid("cylinder", "red"),
        solid("box", "green"),
        solid("bin", "grey", (0.14, 0.14, 0.05)),
    )
    assert point_at("ball", table(ball, *others)) == 1


def test_a_close_second_leads_to_a_question_though_another_name_fits_it_better(point_at):
    peach = photo("peach", size_cm=(7, 7, 7), shape="ball", rgb=(200, 120, 50))
    other = photo("grapefruit", "peach", size_cm=(12, 12, 12), rgb=(200, 110, 20))
    assert point_at("peach", table(other, peach)) is ErrorCode.AMBIGUOUS
