"""What a request to a generative model costs."""

import json
from contextlib import closing, suppress

import pytest
from vlm_mock_server import MockServer

from edge_vla_common.cancellation import CancelToken
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.backends.generative.view import fitted_size
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import ModelReplyError

PROFILE = "qwen2.5-vl-3b-vllm"


def request(instruction, center_px=(200, 150)):
    scene = draw_scene([Figure(center_px, 60, "red", "circle")])
    with MockServer("[]") as mock:
        parameters = ReasoningParameters(model=PROFILE, endpoint=mock.endpoint)
        with closing(create_reasoner(parameters)) as reasoner, suppress(ModelReplyError):
            reasoner.ground(instruction, scene, CancelToken())
    return mock.asked[0].body


@pytest.mark.parametrize(
    ("instruction", "asked"),
    [("put the cube left of the ball", False), ("make the cube touch the ball", True)],
)
def test_a_relation_is_asked_for_only_if_the_grammar_has_none(instruction, asked):
    body = request(instruction)
    for part in (body["messages"][0]["content"], json.dumps(body["response_format"])):
        assert ('"relation"' in part) == ("left_of" in part) == asked


def test_the_system_prompt_is_the_same_for_another_instruction_and_scene():
    one, other = request("move the cube to X"), request("point at the owl", (400, 300))
    assert one["messages"][0] == other["messages"][0]
    assert one["messages"][1] != other["messages"][1]


def test_a_higher_resolution_adds_few_tokens():
    vision = load_model_profile(PROFILE).vision
    assert fitted_size(640, 480, vision) == (644, 476)
    assert fitted_size(1920, 1080, vision) == fitted_size(1280, 720, vision) == (924, 504)
