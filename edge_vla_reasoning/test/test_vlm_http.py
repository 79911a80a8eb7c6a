import json
import socket
import threading
from contextlib import closing, contextmanager

import numpy as np
import pytest
from vlm_mock_server import MockServer, Reply

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_reasoning.backends.engines.engine import Deadline, Request
from edge_vla_reasoning.backends.engines.http_engine import (
    MAX_RESPONSE_BYTES,
    HttpEngine,
    request_body,
)
from edge_vla_reasoning.backends.generative.recogniser import POINTING_SCHEMA
from edge_vla_reasoning.backends.generative.text_model import READING_SCHEMA
from edge_vla_reasoning.backends.profile import Dialect, Server, load_model_profile, profile_names
from edge_vla_reasoning.backends.serving import serve_command

KEY = "sk-made-up-for-this-test"


def request(schema=None):
    return Request(
        rules="Rules.",
        image=np.zeros((28, 56, 3), dtype=np.uint8),
        question="Question.",
        schema=schema or POINTING_SCHEMA,
        temperature=0.3,
        top_p=0.9,
        max_new_tokens=256,
    )


@contextmanager
def client(endpoint, home=None, **options):
    server = Server(dialect="vllm", endpoint=home or endpoint, model_name="Org/VL-3B", **options)
    with closing(HttpEngine(server, endpoint)) as engine:
        yield (
            lambda timeout_s=60, cancel=None: (
                engine.complete(request(), Deadline(timeout_s, cancel or CancelToken())).text
            )
        )


def failure(ask, *arguments):
    with pytest.raises(EdgeVlaError) as caught:
        ask(*arguments)
    return caught.value


@pytest.fixture(autouse=True)
def _no_key(monkeypatch):
    monkeypatch.delenv("EDGE_VLA_API_KEY", raising=False)


@pytest.fixture
def dead_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def test_one_connection_serves_every_request_and_no_key_is_made_up():
    with MockServer("a", "b") as mock, client(mock.endpoint) as ask:
        assert [ask(), ask()] == ["a", "b"]
    assert len({asked.client_port for asked in mock.asked}) == 1
    assert "authorization" not in mock.asked[0].headers


def test_a_dropped_connection_is_opened_again():
    with MockServer(lambda _: 1 / 0, "b") as mock, client(mock.endpoint) as ask:
        assert ask() == "b"


def test_a_server_that_is_down_is_named(dead_port):
    endpoint = f"http://127.0.0.1:{dead_port}/v1"
    with client(endpoint) as ask:
        error = failure(ask)
    assert error.code is ErrorCode.MODEL_UNAVAILABLE
    assert endpoint in error.message


@pytest.mark.parametrize("code", [ErrorCode.CANCELLED, ErrorCode.MODEL_TIMEOUT])
def test_a_slow_answer_is_given_up_and_never_taken_for_the_next(code):
    cancel, release, arrived = CancelToken(), threading.Event(), threading.Event()

    def slow(_):
        arrived.set()
        if code is ErrorCode.CANCELLED:
            cancel.cancel()
        release.wait(60)
        return "late"

    with MockServer(slow, "fresh") as mock, client(mock.endpoint) as ask:
        while not arrived.is_set():
            error = failure(ask, 60 if code is ErrorCode.CANCELLED else 0.3, cancel)
        release.set()
        assert ask() == "fresh"
    assert error.code is code
    assert code is ErrorCode.CANCELLED or f"model at {mock.endpoint}" in error.message
    assert mock.asked[0].client_port != mock.asked[-1].client_port


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (Reply(status=400, raw=b"no"), ErrorCode.MODEL_UNAVAILABLE, "kind of server"),
        (Reply(status=404, raw=b""), ErrorCode.MODEL_UNAVAILABLE, "Org/VL-3B"),
        (Reply(status=503, raw=b""), ErrorCode.MODEL_UNAVAILABLE, "loading"),
        (Reply(status=500, raw=b"out of\nmemory"), ErrorCode.MODEL_UNAVAILABLE, "out of memory"),
        (Reply(raw=b"<html>\xff"), ErrorCode.BAD_MODEL_REPLY, "no chat completion"),
        (Reply(raw=b'{"choices": []}'), ErrorCode.BAD_MODEL_REPLY, "no chat completion"),
        (Reply(raw=b"[" * 10**5), ErrorCode.BAD_MODEL_REPLY, "no chat completion"),
        (Reply("x" * MAX_RESPONSE_BYTES), ErrorCode.BAD_MODEL_REPLY, "over 1 MB"),
    ],
)
def test_a_bad_response_is_explained(reply, code, words):
    with MockServer(reply) as mock, client(mock.endpoint) as ask:
        error = failure(ask)
    assert error.code is code
    assert words in error.message
    assert mock.endpoint in error.message


def test_the_model_is_found_under_a_longer_name_but_no_other_takes_its_place():
    with MockServer("a", models=["other", "vl-3b-awq"]) as mock, client(mock.endpoint) as ask:
        assert ask() == "a"
    with MockServer("a", models=["other"]) as mock, client(mock.endpoint) as ask:
        assert "It offers other" in failure(ask).message


def test_loopback_bypasses_the_proxy(monkeypatch, dead_port):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{dead_port}")
    with MockServer("a") as mock, client(mock.endpoint) as ask:
        assert ask() == "a"


def test_the_key_is_sent_but_never_shown_or_redirected(monkeypatch):
    monkeypatch.setenv("EDGE_VLA_API_KEY", KEY)
    with MockServer("a") as elsewhere:
        moved = Reply(status=307, raw=b"", location=f"{elsewhere.endpoint}/chat/completions")
        echo = Reply(status=401, raw=f"bad key {KEY}".encode())
        with MockServer(echo, moved) as mock, client(mock.endpoint) as ask:
            refused, redirected = failure(ask), failure(ask)
    assert mock.asked[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in refused.message
    assert "EDGE_VLA_API_KEY" in refused.message
    assert "Redirections" in redirected.message
    assert not elsewhere.asked


def test_a_profiles_own_key_goes_only_to_its_own_host(monkeypatch):
    with MockServer("a") as home, MockServer("a") as other:
        with (
            pytest.raises(ConfigurationError, match="HOSTED_TEST_KEY"),
            client(home.endpoint, api_key_variable="HOSTED_TEST_KEY"),
        ):
            pass
        monkeypatch.setenv("HOSTED_TEST_KEY", KEY)
        for mock in (home, other):
            with client(mock.endpoint, home.endpoint, api_key_variable="HOSTED_TEST_KEY") as ask:
                ask()
    assert KEY in home.asked[0].headers["authorization"]
    assert "authorization" not in other.asked[0].headers


@pytest.mark.parametrize("schema", [POINTING_SCHEMA, READING_SCHEMA])
def test_edgellm_takes_the_request_by_its_own_models(schema):
    protocol = pytest.importorskip("experimental.server.api.protocol")
    runtime = pytest.importorskip("experimental.server.runtime.engine")
    body = request_body(Dialect.EDGELLM, "name", request(schema))
    parsed = protocol.ChatCompletionRequest.model_validate(body)
    guide = runtime._normalize_guided_decoding(parsed.guided_decoding)
    assert guide == ("json_schema", json.dumps(schema))
    assert parsed.response_format is None
    assert parsed.effective_max_tokens == 256


@pytest.mark.parametrize("name", [name for name in profile_names() if name.endswith("edgellm")])
def test_edgellm_takes_the_serve_command_by_its_own_parser(name):
    config = pytest.importorskip("experimental.server.config")
    profile = load_model_profile(name)
    parsed = config.parse_server_config(serve_command(profile, None).arguments[1:])
    assert (parsed.api.host, parsed.api.port) == ("127.0.0.1", 8000)
    assert parsed.api.served_model_name == profile.server.model_name
    assert parsed.model.max_image_tokens_per_image == profile.vision.max_tokens
