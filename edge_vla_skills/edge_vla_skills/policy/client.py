"""A client for openpi's websocket protocol, in which every wait has a deadline.

The protocol has no request ids. So a connection on which a request went unanswered is dropped,
since its reply would be taken for that of the next.
"""

import contextlib
import ipaddress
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
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_skills.policy import codec
from edge_vla_skills.policy.mapping import Mapping

_POLL_S = 0.02
_CLOSE_S = 0.2
_QUOTED_CHARACTERS = 300

_T = TypeVar("_T")


class PolicyClient:
    """For one thread. It connects when it must."""

    def __init__(self, mapping: Mapping) -> None:
        self._mapping = mapping
        self._server = f"The policy server at {urlsplit(mapping.address).netloc}"
        self._connection: ClientConnection | None = None
        self.metadata: dict[str, Any] = {}
        """What the server said first on the latest connection."""

    def _connect(self, check: Callable[[], None]) -> ClientConnection:
        """Connect unless that is done, or raise ``POLICY_UNAVAILABLE``."""
        if self._connection is None:
            headers, timeout_s = self._headers(), self._mapping.connect_timeout_s
            opening = _in_background(lambda: self._open(headers))
            try:
                self._connection, self.metadata = _await(opening, timeout_s, check)
            except BaseException as error:
                opening.add_done_callback(_drop_when_open)
                if isinstance(error, OSError | WebSocketException):
                    raise self._unavailable(error) from error
                raise
        return self._connection

    def infer(
        self,
        observation: dict[str, Any],
        cancel: CancelToken,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> dict[str, Any]:
        """The reply to this very observation. ``meanwhile`` is called often, and may raise.

        Raises:
            EdgeVlaError: ``POLICY_UNAVAILABLE``, ``POLICY_TIMEOUT``, ``BAD_POLICY_REPLY``, or the
                token's reason. The next request then uses a new connection.
        """

        def check() -> None:
            cancel.raise_if_cancelled()
            meanwhile()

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
            _drop(connection)
            if isinstance(error, TimeoutError):
                raise EdgeVlaError(
                    ErrorCode.POLICY_TIMEOUT,
                    f"{self._server} did not answer within {timeout_s:g} s. Check its load, or "
                    "raise timeout_s in the policy's mapping.",
                ) from error
            if isinstance(error, OSError | WebSocketException):
                raise self._unavailable(error) from error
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
                f"The policy's key is missing or damaged. Set {variable} where the agent runs."
            )
        return {"Authorization": f"Api-Key {key}"}

    def _open(self, headers: dict[str, str]) -> tuple[ClientConnection, dict[str, Any]]:
        address, timeout_s = self._mapping.address, self._mapping.connect_timeout_s
        opening = connect(
            address,
            additional_headers=headers,
            proxy=None if _is_loopback(urlsplit(address).hostname or "") else True,
            compression=None,
            max_size=codec.MAX_MESSAGE_BYTES,
            max_queue=1,
            open_timeout=timeout_s,
            close_timeout=_CLOSE_S,
            ping_interval=None,  # openpi's server answers no ping while it infers.
        )
        # Entered by hand, since it outlives this call. Releases from 17 on warn if it is not.
        connection = opening.__enter__()
        try:
            return connection, self._decoded(connection.recv(timeout_s))
        except BaseException:
            _drop(connection)
            raise

    def _exchange(self, connection: ClientConnection, request: bytes) -> dict[str, Any]:
        with contextlib.suppress(TimeoutError):
            self._decoded(connection.recv(0))
            raise self._bad_reply("sent a message that nothing had asked for")
        connection.send(request)
        return self._decoded(connection.recv(self._mapping.timeout_s))

    def _decoded(self, frame: str | bytes) -> dict[str, Any]:
        if isinstance(frame, str):  # A traceback, whose last line names the error.
            last_line = (frame.strip().splitlines() or [""])[-1]
            raise self._bad_reply(f"failed with {last_line[:_QUOTED_CHARACTERS]!r}")
        try:
            return codec.unpack(frame)
        except codec.CodecError as error:
            raise self._bad_reply(f"sent a message that cannot be read: {error}") from error

    def _bad_reply(self, problem: str) -> EdgeVlaError:
        return EdgeVlaError(
            ErrorCode.BAD_POLICY_REPLY,
            f"{self._server} {problem}. See its log, and check the keys in the policy's mapping.",
        )

    def _unavailable(self, error: Exception) -> EdgeVlaError:
        remedy = "Start it, or correct its address."
        if isinstance(error, ConnectionClosed):
            if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG:
                return self._bad_reply(f"sent over {codec.MAX_MESSAGE_BYTES >> 20} MB at once")
            problem, remedy = "closed the connection", "See its log."
        elif isinstance(error, InvalidStatus):
            problem = f"answered with HTTP status {error.response.status_code}"
            if error.response.status_code in (401, 403):
                remedy = "Check the key that the mapping's api_key_variable names."
        elif isinstance(error, TimeoutError):
            problem = f"did not greet within {self._mapping.connect_timeout_s:g} s"
        else:
            problem = f"cannot be reached ({getattr(error, 'strerror', None) or error})"
        return EdgeVlaError(ErrorCode.POLICY_UNAVAILABLE, f"{self._server} {problem}. {remedy}")


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _drop(connection: ClientConnection) -> None:
    """End a connection at once, and with it a send that the server does not read."""
    with contextlib.suppress(OSError):
        connection.socket.shutdown(socket.SHUT_RDWR)
    connection.close()


def _drop_when_open(opening: "futures.Future[tuple[ClientConnection, dict[str, Any]]]") -> None:
    if not opening.exception():
        _drop(opening.result()[0])


def _in_background(work: Callable[[], _T]) -> "futures.Future[_T]":
    """Neither a name's look-up nor a send can be given a deadline, or be cancelled."""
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
