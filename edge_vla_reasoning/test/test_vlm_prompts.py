"""What a request to a generative model costs."""

from vlm_mock_server import MockServer

from edge_vla_reasoning.backends.generative.prompting import Prompts
from edge_vla_reasoning.backends.generative.text_model import READING_SCHEMA
from edge_vla_reasoning.backends.generative.view import fitted_size
from edge_vla_reasoning.backends.json_reply import read_json
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_reasoning.factory import open_interpreter
from edge_vla_reasoning.interpreters.language_model.steps import ACTIONS
from edge_vla_reasoning.parameters import ReasoningParameters

PROFILE = "qwen2.5-vl-3b-vllm"


def requests(instruction):
    with MockServer("[]") as mock:
        parameters = ReasoningParameters(model=PROFILE, endpoint=mock.endpoint)
        with open_interpreter(parameters) as interpreter:
            interpreter.interpret(instruction)
    return mock.read


def test_reading_and_translating_share_one_system_prompt_and_send_no_image():
    asked = [*requests("move the cube to X"), *requests("metti la palla nel cesto")]
    assert len({each.text for each in asked}) == 3
    assert len({each.body["messages"][0]["content"] for each in asked}) == 1
    assert not any(each.image.size for each in asked)


def test_the_prompt_names_every_action_and_its_examples_fit_the_schema():
    rules = Prompts().reading_rules()
    assert all(each in rules.splitlines()[-1] for each in ACTIONS)
    examples = [line for line in rules.splitlines() if line.startswith('{"steps"')]
    assert all(read_json(each, READING_SCHEMA) for each in examples)
    assert len(examples) > 5


def test_a_higher_resolution_adds_few_tokens():
    vision = load_model_profile(PROFILE).vision
    assert fitted_size(640, 480, vision) == (644, 476)
    assert fitted_size(1920, 1080, vision) == fitted_size(1280, 720, vision) == (924, 504)
