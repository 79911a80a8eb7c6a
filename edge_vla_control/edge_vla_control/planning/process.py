"""Planning in a child process, so that neither a search nor a library's GIL can delay a stop."""

import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.solid import Solid
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.factory import create_planner
from edge_vla_control.planning.primitive_planner import PrimitivePlanner
from edge_vla_description.profile import RobotProfile

PlanT = TypeVar("PlanT")
Arguments = ParamSpec("Arguments")

_POLL_S = 0.02
_START_S = 120.0
_SEND_S = 10
_ABANDONED_S = 0.5
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Planning(Protocol):
    """Somewhere that a `PrimitivePlanner` runs."""

    def call(
        self,
        cancel: CancelToken,
        method: Callable[Concatenate[PrimitivePlanner, Arguments], PlanT],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> PlanT:
        """Run one of its methods, or raise that method's error or the token's reason."""


class PlanningProcess:
    """The child ends when this process does, however that happens, and is restarted if it dies."""

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ControlParameters,
        cell: tuple[Solid, ...],
        rules: SiteRules = NO_RULES,
    ) -> None:
        """Start the child and wait until it can plan, or raise why it cannot."""
        self._setup = (profile, parameters, cell, rules)
        self._started = self._unanswered = False
        self._timeout_s = parameters.planning.timeout_s
        self._spawn()
        self._await_start(CancelToken())

    @property
    def pid(self) -> int:
        return self._child.pid

    def call(
        self,
        cancel: CancelToken,
        method: Callable[Concatenate[PrimitivePlanner, Arguments], PlanT],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> PlanT:
        # A cancelled request is left to finish. If it is still running, it is not worth the wait.
        if self._child.poll() is not None or (
            self._unanswered and not self._pipe.poll(_ABANDONED_S)
        ):
            self.close()
            self._spawn()
        self._await_start(cancel)
        if self._unanswered:
            self._receive(cancel, self._timeout_s)
        self._unanswered = True
        try:
            self._pipe.send((method, arguments, keywords))
        except OSError as error:
            self.close()
            raise EdgeVlaError(
                ErrorCode.TIMEOUT, "The planner's process took no request. Send the goal again."
            ) from error
        return cast(PlanT, _unwrap(self._receive(cancel, self._timeout_s)))

    def close(self) -> None:
        self._child.kill()
        self._child.communicate()
        self._pipe.close()

    def _spawn(self) -> None:
        # Both ends are ours and the pair has no address, so pickles may cross it.
        ours, theirs = socket.socketpair()
        # A scene outgrows the socket's buffer, so a frozen child would block its sender for ever.
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _SEND_S, 0))
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env={**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self._pipe = Connection(ours.detach())
        self._started = self._unanswered = False
        self._pipe.send(self._setup)

    def _await_start(self, cancel: CancelToken) -> None:
        if not self._started:
            reply = self._receive(cancel, _START_S)
            if reply[0] is not ErrorCode.OK:
                self.close()
            _unwrap(reply)
            self._started = True

    def _receive(self, cancel: CancelToken, timeout_s: float) -> tuple[ErrorCode, Any]:
        deadline = time.monotonic() + timeout_s
        while not self._pipe.poll(_POLL_S):
            cancel.raise_if_cancelled()
            if time.monotonic() > deadline:
                self.close()
                raise EdgeVlaError(
                    ErrorCode.TIMEOUT,
                    f"The planner did not answer within {timeout_s:g} s. "
                    "Clear the table a little, or raise planning.timeout_s.",
                )
        try:
            reply: tuple[ErrorCode, Any] = self._pipe.recv()
        except (EOFError, OSError) as error:
            self.close()
            raise EdgeVlaError(
                ErrorCode.INTERNAL_ERROR,
                "The planner's process died. The control node's log may say why.",
            ) from error
        self._unanswered = False
        return reply


def _unwrap(reply: tuple[ErrorCode, Any]) -> Any:
    code, value = reply
    if code is not ErrorCode.OK:
        raise EdgeVlaError(code, value)
    return value


def _attempt(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[ErrorCode, Any]:
    try:
        return ErrorCode.OK, work(*arguments, **keywords)
    except EdgeVlaError as error:
        return error.code, error.message
    except Exception as error:
        traceback.print_exc()
        message = f"Internal error in the planner: {type(error).__name__}: {error}"
        return ErrorCode.INTERNAL_ERROR, message


def _build(
    profile: RobotProfile, parameters: ControlParameters, cell: tuple[Solid, ...], rules: SiteRules
) -> PrimitivePlanner:
    planner = create_planner(parameters.planner, profile)
    return PrimitivePlanner(profile, parameters, cell, planner, rules)


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        code, built = _attempt(_build, *pipe.recv())
        pipe.send((code, None if code is ErrorCode.OK else built))
        while True:
            method, arguments, keywords = pipe.recv()
            pipe.send(_attempt(method, built, *arguments, **keywords))
    except (EOFError, OSError):
        os._exit(0)  # MoveIt's destructor crashes, so none is run.


if __name__ == "__main__":
    _serve(Connection(int(sys.argv.pop())))
