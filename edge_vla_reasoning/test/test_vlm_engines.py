"""One suite for every engine. Real TensorRT-LLM and a real server join it where they exist."""

import importlib.util
import json
import os
import sys
import threading
from contextlib import closing

import numpy as np
import pytest
import vlm_trtllm_double
from vlm_mock_server import MockServer, Reply
from vlm_tiny_qwen import write_tiny_qwen

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.backends.engines.engine import Deadline, Request
from edge_vla_reasoning.backends.generative.schema import choice, record
from edge_vla_reasoning.backends.profile import Dialect, load_model_profile
from edge_vla_reasoning.backends.weights import local_weights
from edge_vla_reasoning.factory import create_engine, create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters

ADAPTER = "edge_vla_reasoning.backends.engines.trtllm_engine"
SCHEMA = record({"word": choice("kx7"), "again": choice("zq2")})
HAS_TRTLLM = importlib.util.find_spec("tensorrt_llm") is not None


def ask(engine, size=(56, 56), max_new_tokens=40, cancel=None, timeout_s=300, temperature=0.3):
    request = Request(
        rules="Answer in JSON.",
        image=np.full((size[1], size[0], 3), 200, dtype=np.uint8),
        question="Describe this picture at length.",
        schema=SCHEMA,
        temperature=temperature,
        top_p=0.9,
        max_new_tokens=max_new_tokens,
    )
    return engine.complete(request, Deadline(timeout_s, cancel or CancelToken()))


def local_profile(engine, folder):
    return load_model_profile(f"qwen2.5-vl-3b-{engine}").model_copy(update={"weights": str(folder)})


def obedient(asked):
    text = json.dumps(
        {k: v["enum"][0] for k, v in (asked.schema or {}).get("properties", {}).items()}
    )
    limit = asked.body["max_tokens"]
    return Reply(text[:limit], "length" if len(text) >= limit else "stop")


@pytest.fixture(scope="module")
def tiny_qwen(tmp_path_factory):
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("tiny_qwen")
    write_tiny_qwen(folder)
    return folder


@pytest.fixture
def trtllm_double(request, tiny_qwen, monkeypatch):
    for name, module in vlm_trtllm_double.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    if getattr(request, "param", None) == "before PR 12284":
        monkeypatch.delattr(vlm_trtllm_double.Qwen2VLModelBase, "vocab_size_padded")
    sys.modules.pop(ADAPTER, None)
    with closing(create_engine(local_profile("trtllm", tiny_qwen), "")) as engine:
        yield engine
    del sys.modules[ADAPTER]


@pytest.fixture(scope="module")
def trtllm_real():
    if not HAS_TRTLLM:
        pytest.skip("tensorrt_llm is not installed")
    profile = load_model_profile("qwen2.5-vl-3b-trtllm")
    if not local_weights(profile):
        pytest.skip(f"run `edge-vla model pull {profile.name}` first")
    with closing(create_engine(profile, "")) as engine:
        yield engine


@pytest.fixture
def transformers_tiny(tiny_qwen):
    with closing(create_engine(local_profile("transformers", tiny_qwen), "")) as engine:
        yield engine


@pytest.fixture(
    params=["transformers_tiny", "trtllm_double", "trtllm_real", *(d.value for d in Dialect)]
)
def engine(request):
    if "_" in request.param:
        yield request.getfixturevalue(request.param)
        return
    profile = load_model_profile("qwen2.5-vl-3b-vllm")
    server = profile.server.model_copy(update={"dialect": Dialect(request.param)})
    profile = profile.model_copy(update={"server": server})
    with (
        MockServer(obedient, dialect=request.param) as mock,
        closing(create_engine(profile, mock.endpoint)) as engine,
    ):
        yield engine


@pytest.mark.parametrize("temperature", [0.0, 0.3])
def test_an_engine_that_claims_to_enforce_the_schema_keeps_its_key_order(engine, temperature):
    completion = ask(engine, temperature=temperature)
    assert completion.text
    if engine.enforces_schema:
        assert list(json.loads(completion.text).items()) == [("word", "kx7"), ("again", "zq2")]
        assert not completion.cut_off


def test_a_reply_that_meets_the_token_limit_is_marked(engine):
    assert ask(engine, max_new_tokens=2).cut_off


def test_a_fitted_image_is_not_resized(engine):
    small, large = (ask(engine, size, 1).prompt_tokens for size in ((56, 56), (644, 476)))
    assert large - small == 391 - 4


def test_it_works_again_after_a_cancellation_and_a_timeout(engine):
    cancel = CancelToken()
    cancel.cancel(ErrorCode.STOPPED, "Stop.")
    with pytest.raises(EdgeVlaError) as stopped:
        ask(engine, cancel=cancel)
    with pytest.raises(EdgeVlaError) as late:
        ask(engine, timeout_s=1e-9)
    assert (stopped.value.code, late.value.code) == (ErrorCode.STOPPED, ErrorCode.MODEL_TIMEOUT)
    assert ask(engine, max_new_tokens=4).text


def test_trtllm_aborts_a_request_that_is_given_up(trtllm_double):
    cancel = CancelToken()
    trtllm_double._llm.on_request = cancel.cancel
    with pytest.raises(EdgeVlaError, match="Cancelled"):
        ask(trtllm_double, cancel=cancel)
    assert trtllm_double._llm.last.aborted()


@pytest.mark.parametrize(
    ("trtllm_double", "guided"),
    [("before PR 12284", False), ("since", True)],
    indirect=["trtllm_double"],
)
def test_trtllm_guides_decoding_only_where_that_would_not_crash(trtllm_double, guided):
    assert trtllm_double.enforces_schema is guided
    assert ask(trtllm_double).text.startswith("{") is guided


def test_trtllm_loads_no_processor_for_a_request(trtllm_double, monkeypatch):
    monkeypatch.delattr("transformers.AutoProcessor.from_pretrained")
    assert ask(trtllm_double).text


def test_transformers_stops_in_the_middle_of_a_pass(transformers_tiny):
    cancel, reached_the_end = CancelToken(), threading.Event()
    model = transformers_tiny._model
    model.model.visual.register_forward_hook(lambda *_: cancel.cancel())
    model.lm_head.register_forward_hook(lambda *_: reached_the_end.set())
    with pytest.raises(EdgeVlaError, match="Cancelled"):
        ask(transformers_tiny, cancel=cancel)
    assert not reached_the_end.is_set()


def test_a_randomly_initialised_model_never_gives_a_plan(tiny_qwen, tmp_path, monkeypatch):
    # Its endless babble could be reasoning, so it gets more tokens. Thousands would take minutes.
    monkeypatch.setattr("edge_vla_reasoning.backends.engines.engine.THINKING_TOKENS", 24)
    path = tmp_path / "tiny.yaml"
    vision = {"coordinates": "pixels", "token_px": 28, "max_tokens": 64}
    profile = {"format": 1, "engine": "transformers", "weights": str(tiny_qwen), "vision": vision}
    path.write_text(json.dumps(profile))
    parameters = ReasoningParameters(model=str(path), generative={"max_new_tokens": 16})
    scene = draw_scene([Figure((100, 100), 40, "red")])
    with closing(create_reasoner(parameters)) as reasoner, pytest.raises(EdgeVlaError) as caught:
        reasoner.ground("point at the red card", scene, CancelToken())
    assert caught.value.code is ErrorCode.BAD_MODEL_REPLY
    assert len(caught.value.model_replies) == 3


@pytest.mark.skipif(HAS_TRTLLM, reason="tensorrt_llm is installed")
def test_a_missing_library_is_named(tmp_path):
    with pytest.raises(EdgeVlaError, match="tensorrt_llm") as caught:
        create_engine(local_profile("trtllm", tmp_path), "")
    assert caught.value.code is ErrorCode.MODEL_UNAVAILABLE


@pytest.mark.skipif(
    "EDGE_VLA_TEST_ENDPOINT" not in os.environ,
    reason="set EDGE_VLA_TEST_ENDPOINT, and EDGE_VLA_TEST_MODEL to its profile, for a real server",
)
def test_a_real_server_answers_after_a_request_that_was_given_up():
    profile = load_model_profile(os.environ.get("EDGE_VLA_TEST_MODEL", "qwen2.5-vl-3b-vllm"))
    endpoint = profile.endpoint_for(os.environ["EDGE_VLA_TEST_ENDPOINT"])
    with closing(create_engine(profile, endpoint)) as engine:
        with pytest.raises(EdgeVlaError) as late:
            ask(engine, max_new_tokens=3, timeout_s=0.01)
        completion = ask(engine, max_new_tokens=3)
    assert late.value.code is ErrorCode.MODEL_TIMEOUT
    assert completion.text
    assert completion.cut_off
    assert completion.prompt_tokens > 0


def test_a_message_may_have_several_pictures_or_none(engine):
    def prompt_tokens(*parts):
        request = Request(more=parts, schema=None, temperature=0, top_p=1, max_new_tokens=2)
        return engine.complete(request, Deadline(300, CancelToken())).prompt_tokens

    picture = np.full((112, 112, 3), 200, dtype=np.uint8)
    counts = [prompt_tokens("Compare", *[picture] * count, "these.") for count in range(3)]
    assert counts[0] + 8 < counts[1] < counts[2] - 8
