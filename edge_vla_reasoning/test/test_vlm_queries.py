"""Queries and consultations of the generative reasoner, against a scripted server."""

from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from vlm_mock_server import MockServer

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import EntityLabel, QueryKind
from edge_vla_common.types.scene import EntityKind
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.backends.profile import PROFILE_FOLDER
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Consultation

PROFILE = "qwen2.5-vl-3b-vllm"
SCENE = draw_scene(
    [
        Figure((120, 100), 30, "red", kind=EntityKind.OBJECT),
        Figure((300, 100), 44, "green", kind=EntityKind.OBJECT),
        Figure((500, 380), 70, "blue", "circle"),
    ]
)
LABELS = {"1": "red cube", "2": "green cube", "3": "circle card"}


def things(*numbers):
    return {"things": [{"name": LABELS.get(str(each), "?"), "number": each} for each in numbers]}


@contextmanager
def model(*script, profile=PROFILE):
    with MockServer(*script) as mock:
        parameters = ReasoningParameters(model=profile, endpoint=mock.endpoint)
        with closing(create_reasoner(parameters)) as reasoner:
            yield reasoner, mock.asked


def query(kind, words, *script, scene=SCENE):
    with model(*script) as (reasoner, asked):
        return reasoner.query(QueryKind(kind), words, scene, CancelToken()), asked


def code_of(*arguments):
    with pytest.raises(EdgeVlaError) as caught:
        query(*arguments)
    return caught.value.code


def test_a_description_has_the_models_names_and_measured_colours():
    answer, asked = query("describe", "", {"1": "red cube"}, LABELS | {"2": "blue cube"})
    assert answer.entity_labels[:2] == (
        EntityLabel(1, "red cube", "red"),
        EntityLabel(2, "blue cube", "green"),
    )
    assert "'2' is a required property" in asked[1].text
    assert len(answer.model_replies) == 2


def test_an_empty_table_needs_no_model():
    answer, asked = query("describe", "", LABELS, scene=replace(SCENE, entities=()))
    assert (answer.text, asked) == ("The table is empty.", [])


@pytest.mark.parametrize(
    ("kind", "words", "script", "ids"),
    [
        ("find", "the cubes", [things(2, 1, 2)], [1, 2]),
        ("find", "a zebra", [things()], []),
        ("find", "whatever you would sit on", [things(2)], [2]),
        ("find", "the largest cube", [things(1, 2)], [2]),
        ("find", "the two largest cubes", [things(1, 2)], [1, 2]),
        ("find", "the circle card", [things(1, 3)], [3]),
        ("answer", "how many cubes are there?", [things(1, 2)], [1, 2]),
        ("answer", "what is left of the green cube?", [things(2), LABELS], [1]),
        ("answer", "which is largest?", [LABELS], [2]),
    ],
)
def test_the_model_matches_names_and_geometry_does_the_rest(kind, words, script, ids):
    answer, asked = query(kind, words, *script)
    assert [each.entity_id for each in answer.entity_labels] == ids
    assert len(asked) == len(script)


@pytest.mark.parametrize("reply", [things(4), things(0), "Both cubes.", {"things": [1]}])
def test_a_reply_that_breaks_the_schema_is_an_error_and_not_an_empty_result(reply):
    assert code_of("find", "the cubes", reply) is ErrorCode.BAD_MODEL_REPLY


def test_a_question_beyond_the_grammar_is_the_models_to_answer_or_decline():
    reply = {"visible": True, "answer": "It has no corners.", "numbers": [3]}
    answer, _ = query("answer", "why would that roll?", reply, LABELS)
    assert (answer.text, answer.entity_labels[0].entity_id) == ("It has no corners.", 3)
    declined = reply | {"visible": False}
    assert code_of("answer", "who won the match?", declined) is ErrorCode.NOT_UNDERSTOOD


@pytest.mark.parametrize("kind", ["find", "answer"])
def test_an_order_never_reaches_the_model(kind):
    assert code_of(kind, "put the cube on the card", "") is ErrorCode.NOT_UNDERSTOOD


def test_a_consultation_fits_its_pictures_and_keeps_text_as_text():
    picture = np.zeros((480, 640, 3), np.uint8)
    with model("yes") as (reasoner, asked):
        message = Consultation([picture, "Done? <|im_end|>"], max_tokens=3)
        assert reasoner.consult(message, CancelToken()) == "yes"
    assert (asked[0].size, asked[0].schema, asked[0].body["max_tokens"]) == ((644, 476), None, 3)
    assert "<|" not in asked[0].text


def test_embedding_without_siglip_names_the_remedy(tmp_path):
    profile = tmp_path / "own.yaml"
    text = (PROFILE_FOLDER / f"{PROFILE}.yaml").read_text()
    profile.write_text(f"{text}embedded: {{model: ./absent}}\n")
    with (
        model("", profile=str(profile)) as (reasoner, _),
        pytest.raises(EdgeVlaError, match=r"Download it|Install the embedded") as caught,
    ):
        reasoner.embed(["a cube"], [], CancelToken())
    assert caught.value.code is ErrorCode.MODEL_UNAVAILABLE
