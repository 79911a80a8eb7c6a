"""Codes, label cards and qualities, with the real SigLIP2 and OCR."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("rapidocr")

from embedded_tables import card, solid, table
from model_free_reasoner import ModelFreeReasoner
from PIL import ImageDraw

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.description import Description
from edge_vla_common.types.queries import QueryKind
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache
from edge_vla_reasoning.backends.embedded.recogniser import EmbeddedRecogniser
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.grounding.grounder import Grounder
from edge_vla_reasoning.interpreters import load_interpreter

pytestmark = pytest.mark.slow

M6, RELAY, STRIPED, PLAIN, WASHER, PRINTED_BIN, LABEL, BLANK_BIN = range(1, 9)
BOX = Description(text="box", name="box", form="box", only_form=True)
BIN = Description(text="bin", name="bin", form="container", only_form=True)


@pytest.fixture(scope="module")
def scene():
    def printed(shape, text, size_m):
        return (*solid(shape, "white", size_m)[:3], card(text)[3])

    striped, bin_m = solid("ball", "red"), (0.12, 0.12, 0.04)
    for x in range(40, 190, 36):
        ImageDraw.Draw(striped[3]).rectangle((x, 0, x + 17, 224), "white")
    striped[3].putalpha(solid("ball", "red")[3].getchannel("A"))
    scene = table(
        *(printed("box", text, (0.05, 0.07, 0.03)) for text in ("M6", "RELAY\n12V")),
        striped,
        solid("ball", "blue"),
        solid("cylinder", "silver", (0.03, 0.03, 0.006)),
        printed("bin", "KIT A", bin_m),
        card("KIT B"),
        solid("bin", "blue", bin_m),
    )
    label = scene.entity(LABEL).moved(make_transform(np.eye(3), (0, 0.02, 0)))
    return replace(scene, entities=tuple(label if e.id == LABEL else e for e in scene.entities))


@pytest.fixture(scope="module")
def recogniser():
    settings = EmbeddedSettings(threads=1)
    reader = EntityReader(FeatureCache(settings), CancelToken())
    return EmbeddedRecogniser(reader, load_interpreter(), settings, False)


def named(text, **fields):
    return Description(text=text, name=text.lower(), **fields)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (named("m-6"), [M6]),
        (named("M6", is_written=True, carrier=BOX), [M6]),
        (named("M8", is_written=True, carrier=BOX), []),
        (named("12V relay"), [RELAY]),
        (named("1.2V relay"), []),
        (named("A", is_written=True, carrier=BIN), [PRINTED_BIN]),
        (named("B", is_written=True, carrier=BIN), [BLANK_BIN]),
        (named("kit B"), [BLANK_BIN]),
        (named("kit B", is_card=True), [LABEL]),
        (named("KITC"), []),
        (named("kit bin", form="container", each=True), [PRINTED_BIN, BLANK_BIN]),
        (named("tote", colours=("blue",)), [BLANK_BIN]),
        (named("silver washer"), [WASHER]),
        (named("striped ball", form="ball"), [STRIPED]),
        (named("transparent ball", form="ball"), []),
    ],
    ids=lambda each: getattr(each, "text", ""),
)
def test_a_thing_is_found_by_its_words_and_by_no_others(scene, recogniser, wanted, expected):
    found = Grounder(scene, recogniser).select(wanted, scene.entities, as_container=True)
    assert [each.id for each in found] == expected


def test_labels_quote_the_print(scene, recogniser):
    labels = [recogniser.label(scene.entity(each)) for each in (M6, PRINTED_BIN, BLANK_BIN)]
    assert labels == ['white "M6" box', 'white "KIT A" bin', "blue bin"]


@pytest.mark.parametrize(
    ("dialogue", "moved", "target"),
    [
        ("put M6 in A", M6, PRINTED_BIN),
        ("put M6 in kit A | no, B", M6, BLANK_BIN),
        ("put M6 in the bin | A", M6, PRINTED_BIN),
        ("put M6 in kit C | kit A", M6, PRINTED_BIN),
        ("pon la arandela en el kit A", WASHER, PRINTED_BIN),
    ],
)
def test_spoken_codes(scene, recogniser, dialogue, moved, target):
    reasoner = ModelFreeReasoner(load_interpreter(), replace(recogniser))
    *earlier, last = dialogue.split(" | ")
    for words in earlier:
        with suppress(EdgeVlaError):
            reasoner.ground(words, scene, CancelToken())
    (step,) = reasoner.ground(last, scene, CancelToken()).steps
    assert (step.object_id, step.target_id) == (moved, target)


def test_no_answer_and_no_match_is_invented(scene, recogniser):
    reasoner = ModelFreeReasoner(load_interpreter(), replace(recogniser))

    def ask(words):
        return reasoner.query(QueryKind.ANSWER, words, scene, CancelToken()).text

    assert ask("is kit A empty?") == ask("is kit a empty?") == "Yes."
    for word in ("correct", "ready", "sorted"):
        with pytest.raises(EdgeVlaError, match="cannot answer"):
            ask(f"is kit A {word}?")
    with pytest.raises(EdgeVlaError):
        reasoner.ground("put the only one in kit A", scene, CancelToken())
    with pytest.raises(EdgeVlaError):
        reasoner.ground("put M6 in a", scene, CancelToken())
