"""The codec, and the client against a server on loopback."""

import pickle
import threading

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted_policy import MAPPING, ScriptedPolicy

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_skills.policy import codec
from edge_vla_skills.policy.client import PolicyClient
from edge_vla_skills.policy.mapping import Mapping

LIMIT_S = 60


def array_fields(**changes):
    fields = {"__ndarray__": True, "data": b"\0\0\x80?\0\0\0@", "dtype": "<f4", "shape": [1, 2]}
    return {key.encode(): value for key, value in (fields | changes).items()}


def test_the_wire_format_is_openpis():
    message = {"a": np.array([[1, 2]], "<f4"), "s": np.int16(7), "prompt": "größer"}
    scalar = {b"__npgeneric__": True, b"data": 7, b"dtype": "<i2"}
    wire = {"a": array_fields(), "s": scalar, "prompt": "größer"}
    assert msgpack.unpackb(codec.pack(message)) == wire
    decoded = codec.unpack(msgpack.packb(wire))
    assert (decoded["a"].tolist(), decoded["a"].dtype) == ([[1, 2]], np.float32)
    assert (decoded["s"], type(decoded["s"])) == (7, np.int16)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24, dtype=np.uint8).reshape(2, 4, 3).transpose(2, 0, 1),
        np.array([np.nan, 1.5], ">f8"),
        np.zeros((0, 7)),
        np.array(True),
        np.array(["pick", "place"]),
    ],
)
def test_arrays_come_back_as_they_were(array):
    decoded = codec.unpack(codec.pack({"nested": {"array": array}}))["nested"]["array"]
    assert (decoded.dtype, decoded.shape) == (array.dtype, array.shape)
    np.testing.assert_array_equal(decoded, array)


@pytest.mark.parametrize("value", [np.array([{}]), np.array([1j]), np.zeros(1, "i,i"), {1}, 2**70])
def test_what_is_not_plain_is_not_sent(value):
    with pytest.raises(codec.CodecError):
        codec.pack({"value": value})


@pytest.mark.parametrize(
    "value",
    [
        array_fields(dtype="|O", shape=[1]),
        array_fields(dtype="O8", shape=[1]),
        array_fields(dtype="<c8", shape=[1]),
        array_fields(dtype="<f3"),
        array_fields(dtype=[["a", "O"]]),
        array_fields(shape=[-1]),
        array_fields(shape=[3]),
        array_fields(shape=[2**40, 2**40, 0], data=b""),
        array_fields(data="text"),
        {b"__npgeneric__": True, b"data": 10**9, b"dtype": "|S1"},
        {b"__npgeneric__": True, b"data": float("nan"), b"dtype": "<i4"},
        msgpack.ExtType(1, b""),
        [[0] * 600_000] * 2,
    ],
    ids=lambda _: "",
)
def test_what_is_not_plain_is_not_decoded(value):
    with pytest.raises(codec.CodecError):
        codec.unpack(msgpack.packb({"actions": value}))


@pytest.mark.parametrize(
    "data", [b"", b"\x01", b"\xdd\xff\xff\xff\xff", b"\x91" * 9999, pickle.dumps({"a": 1})], ids=len
)
def test_what_is_no_message_is_refused(data):
    with pytest.raises(codec.CodecError):
        codec.unpack(data)


@settings(deadline=None, max_examples=300, database=None)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_message_is_a_map_or_a_codec_error(damage):
    data = bytearray(codec.pack({"actions": np.ones((1, 2), "f4"), "s": np.int8(1)}))
    for index, value in damage:
        data[index % len(data)] = value
    try:
        message = codec.unpack(bytes(data))
    except codec.CodecError:
        return
    assert isinstance(message, dict)


def client_of(server, **changes):
    return PolicyClient(Mapping.model_validate(MAPPING | {"address": server.address} | changes))


def echo(observation):
    return observation


def failure_of(client, cancel=None):
    with pytest.raises(EdgeVlaError) as caught:
        client.infer({"n": 0}, cancel or CancelToken())
    return caught.value


def test_requests_share_a_connection_that_carries_the_key_and_ignores_proxies(monkeypatch):
    monkeypatch.setenv("POLICY_KEY", "made-up\n")
    with ScriptedPolicy(echo, echo) as server, ScriptedPolicy() as proxy:
        for name in ("ws_proxy", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, proxy.address.replace("ws:", "http:"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        client = client_of(server, api_key_variable="POLICY_KEY")
        assert [client.infer({"n": n}, CancelToken()) for n in (1, 2)] == [{"n": 1}, {"n": 2}]
        client.close()
    assert [headers["Authorization"] for headers in server.headers] == ["Api-Key made-up"]
    assert client.metadata == {"name": "scripted"}


def test_a_missing_or_refused_key_is_named(monkeypatch):
    with ScriptedPolicy(process_request=lambda peer, _: peer.respond(401, "")) as server:
        client = client_of(server, api_key_variable="POLICY_KEY")
        assert "Set POLICY_KEY" in failure_of(client).message
        monkeypatch.setenv("POLICY_KEY", "made-up")
        error = failure_of(client)
    assert error.code is ErrorCode.POLICY_UNAVAILABLE
    assert "401. Check the key" in error.message
    assert "made-up" not in error.message


@pytest.mark.parametrize("code", [ErrorCode.POLICY_TIMEOUT, ErrorCode.CANCELLED])
def test_a_reply_that_is_given_up_on_is_not_taken_for_the_next(code):
    cancel, given_up = CancelToken(), threading.Event()

    def late(observation):
        if code is ErrorCode.CANCELLED:
            cancel.cancel()
        given_up.wait(LIMIT_S)
        return observation

    with ScriptedPolicy(late, echo) as server:
        client = client_of(server, timeout_s=0.3 if code is ErrorCode.POLICY_TIMEOUT else LIMIT_S)
        assert failure_of(client, cancel).code is code
        given_up.set()
        client._mapping = client._mapping.model_copy(update={"timeout_s": LIMIT_S})
        assert client.infer({"n": 1}, CancelToken()) == {"n": 1}
        client.close()
    assert server.asked == [(0, {"n": 0}), (1, {"n": 1})]


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        ("Traceback:\n  ...\nKeyError: 'wrist_rgb'\n", ErrorCode.BAD_POLICY_REPLY, "'wrist_rgb'"),
        (b"\xc1", ErrorCode.BAD_POLICY_REPLY, "cannot be read"),
        (bytes(2**21), ErrorCode.BAD_POLICY_REPLY, "over 1 MB"),
        (None, ErrorCode.POLICY_UNAVAILABLE, "closed the connection"),
    ],
    ids=["traceback", "garbage", "oversized", "hang-up"],
)
def test_a_failure_is_named_and_the_next_request_starts_afresh(reply, code, words, monkeypatch):
    monkeypatch.setattr(codec, "MAX_MESSAGE_BYTES", 2**20)
    with ScriptedPolicy(lambda _: reply, echo) as server:
        client = client_of(server)
        error = failure_of(client)
        assert (error.code, words in error.message) == (code, True), error.message
        assert client.infer({"n": 1}, CancelToken()) == {"n": 1}
        client.close()
    assert len(server.headers) == 2


def test_a_server_that_does_not_greet_is_given_up_on():
    with ScriptedPolicy(greeting=b"") as server:
        error = failure_of(client_of(server, connect_timeout_s=0.2))
    assert error.code is ErrorCode.POLICY_UNAVAILABLE
    assert "sent no metadata" in error.message
