"""A client for openpi's websocket protocol, in which every wait has a deadline.

The protocol has no request ids, so a late reply would be mistaken for the reply to the next
request. The client therefore drops the connection whenever a request goes unanswered.
"""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import Any, TypeVar
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.hosts import is_this_machine
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_skills.policy import codec
from edge_vla_skills.policy.mapping import Mapping

_POLL_S = 0.02  # How often a wait checks for cancellation.
_CLOSE_TIMEOUT_S = 0.2
_MAX_QUOTED_CHARACTERS = 300  # The most of a server's error text that a message quotes.

_T = TypeVar("_T")


class PolicyClient:
    """Requests actions from one policy server. It connects on demand, and is not thread-safe."""

    def __init__(self, mapping: Mapping) -> None:
        self._mapping = mapping
        self._server_name = f"The policy server at {urlsplit(mapping.address).netloc}"
        self._connection: ClientConnection | None = None
        self.metadata: dict[str, Any] = {}
        """The metadata that the server sent when the latest connection opened."""

    def _connect(self, check: Callable[[], None]) -> ClientConnection:
        """Return the open connection, connecting if necessary, or raise ``POLICY_UNAVAILABLE``."""
        if self._connection is None:
            headers, timeout_s = self._headers(), self._mapping.connect_timeout_s
            opening = _in_background(lambda: self._open(headers))
            try:
                self._connection, self.metadata = _await(opening, timeout_s, check)
            except BaseException as error:
                opening.add_done_callback(_abort_when_open)
                if isinstance(error, OSError | WebSocketException):
                    raise self._unavailable_error(error) from error
                raise
        return self._connection

    def infer(
        self,
        observation: dict[str, Any],
        cancel: CancelToken,
        on_wait: Callable[[], None] = lambda: None,
    ) -> dict[str, Any]:
        """Send an observation and return the reply. ``on_wait`` is polled meanwhile, and may raise.

        Raises:
            EdgeVlaError: ``POLICY_UNAVAILABLE``, ``POLICY_TIMEOUT``, ``BAD_POLICY_REPLY``, or the
                token's reason. The next request then uses a new connection.
        """

        def check() -> None:
            cancel.raise_if_cancelled()
            on_wait()

        try:
            request = codec.pack(observation)
        except codec.CodecError as error:
            raise ConfigurationError(f"The observation cannot be sent: {error}.") from error
        connection, timeout_s = self._connect(check), self._mapping.timeout_s
        try:
            exchange = _in_background(lambda: self._exchange(connection, request))
            return _await(exchange, timeout_s, check)
        except BaseException as error:
            self._connection = None
            _abort(connection)
            if isinstance(error, TimeoutError):
                raise EdgeVlaError(
                    ErrorCode.POLICY_TIMEOUT,
                    f"{self._server_name} did not answer within {timeout_s:g} s. Check its "
                    "load, or raise timeout_s in the policy's mapping.",
                ) from error
            if isinstance(error, OSError | WebSocketException):
                raise self._unavailable_error(error) from error
            raise

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _headers(self) -> dict[str, str]:
        variable = self._mapping.api_key_variable
        if not variable:
            return {}
        key = os.environ.get(variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ConfigurationError(
                f"The policy's key is missing or invalid. Set {variable} where the agent runs."
            )
        return {"Authorization": f"Api-Key {key}"}

    def _open(self, headers: dict[str, str]) -> tuple[ClientConnection, dict[str, Any]]:
        address, timeout_s = self._mapping.address, self._mapping.connect_timeout_s
        opening = connect(
            address,
            additional_headers=headers,
            proxy=None if is_this_machine(urlsplit(address).hostname or "") else True,
            compression=None,
            max_size=codec.MAX_MESSAGE_BYTES,
            max_queue=1,
            open_timeout=timeout_s,
            close_timeout=_CLOSE_TIMEOUT_S,
            ping_interval=None,  # openpi's server answers no ping while it infers.
        )
        # The connection outlives this call, so enter it by hand. websockets 17 warns otherwise.
        connection = opening.__enter__()
        try:
            return connection, self._decode(connection.recv(timeout_s))
        except BaseException:
            _abort(connection)
            raise

    def _exchange(self, connection: ClientConnection, request: bytes) -> dict[str, Any]:
        with contextlib.suppress(TimeoutError):  # No message should be waiting before a request.
            self._decode(connection.recv(0))
            raise self._bad_reply_error("sent a message that was not requested")
        connection.send(request)
        return self._decode(connection.recv(self._mapping.timeout_s))

    def _decode(self, frame: str | bytes) -> dict[str, Any]:
        if isinstance(frame, str):  # A text frame is a traceback. Its last line is the error.
            last_line = (frame.strip().splitlines() or [""])[-1]
            raise self._bad_reply_error(f"failed with {last_line[:_MAX_QUOTED_CHARACTERS]!r}")
        try:
            return codec.unpack(frame)
        except codec.CodecError as error:
            raise self._bad_reply_error(f"sent a message that cannot be read: {error}") from error

    def _bad_reply_error(self, problem: str) -> EdgeVlaError:
        return EdgeVlaError(
            ErrorCode.BAD_POLICY_REPLY,
            f"{self._server_name} {problem}. See its log, and check the keys in the policy's "
            "mapping.",
        )

    def _unavailable_error(self, error: Exception) -> EdgeVlaError:
        remedy = "Start it, or correct its address."
        if isinstance(error, ConnectionClosed):
            if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG:
                return self._bad_reply_error(
                    f"sent over {codec.MAX_MESSAGE_BYTES >> 20} MB at once"
                )
            problem, remedy = "closed the connection", "See its log."
        elif isinstance(error, InvalidStatus):
            problem = f"answered with HTTP status {error.response.status_code}"
            if error.response.status_code in (401, 403):
                remedy = "Check the key that the mapping's api_key_variable names."
        elif isinstance(error, TimeoutError):
            problem = f"sent no metadata within {self._mapping.connect_timeout_s:g} s"
        else:
            problem = f"cannot be reached ({getattr(error, 'strerror', None) or error})"
        return EdgeVlaError(
            ErrorCode.POLICY_UNAVAILABLE, f"{self._server_name} {problem}. {remedy}"
        )


def _abort(connection: ClientConnection) -> None:
    """Close a connection at once, even if a send is blocked because the server is not reading."""
    with contextlib.suppress(OSError):
        connection.socket.shutdown(socket.SHUT_RDWR)
    connection.close()


def _abort_when_open(opening: "futures.Future[tuple[ClientConnection, dict[str, Any]]]") -> None:
    if not opening.exception():
        _abort(opening.result()[0])


def _in_background(work: Callable[[], _T]) -> "futures.Future[_T]":
    """Run work on a daemon thread, since DNS look-ups and sends cannot time out or be cancelled."""
    future: futures.Future[_T] = futures.Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _await(future: "futures.Future[_T]", timeout_s: float, check: Callable[[], None]) -> _T:
    deadline = time.monotonic() + timeout_s
    while not futures.wait([future], _POLL_S).done:
        check()
        if time.monotonic() > deadline and not future.done():
            raise TimeoutError
    return future.result()
