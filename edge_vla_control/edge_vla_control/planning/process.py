"""Runs the primitive planner in a child process, so that planning can never delay a stop."""

import os
import socket
import struct
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, Concatenate, cast

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.child_processes import module_command, start_child, stop_child
from edge_vla_common.config.site_rules import NO_RULES, SiteRules
from edge_vla_common.errors import EdgeVlaError, ErrorCode, raise_for_code
from edge_vla_common.types.solid import Solid
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.primitive_planner import Arguments, PlanT, PrimitivePlanner
from edge_vla_description.profile import RobotProfile

_POLL_S = 0.02  # How often a wait checks for cancellation.
_START_TIMEOUT_S = 120.0  # The longest wait for the child to load its planner.
_SEND_TIMEOUT_S = 10  # The longest wait for the child to accept a request.
_CANCEL_GRACE_S = 0.5  # The child is restarted if a cancelled request runs on for longer than this.
_SINGLE_THREAD_ENV = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# Start children from a thread that never ends, since a child is killed when its parent thread ends.
_SPAWNER = ThreadPoolExecutor(max_workers=1)


class PlanningProcess:
    """Calls `PrimitivePlanner` methods in a child, which is restarted if it dies."""

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ControlParameters,
        cell: tuple[Solid, ...],
        rules: SiteRules = NO_RULES,
    ) -> None:
        """Start the child and wait until it is ready, or raise its start-up error."""
        self._setup = (profile, parameters, cell, rules)
        self._started = self._is_reply_pending = False
        self._timeout_s = parameters.planning.timeout_s
        self._spawn()
        self._await_start(CancelToken())

    def call(
        self,
        cancel: CancelToken,
        method: Callable[Concatenate[PrimitivePlanner, Arguments], PlanT],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> PlanT:
        """Return the method's result, or raise its error or the reason for the cancellation."""
        # Restart a child that has died, or that is still busy with a cancelled request.
        if self._child.poll() is not None or (
            self._is_reply_pending and not self._pipe.poll(_CANCEL_GRACE_S)
        ):
            self.close()
            self._spawn()
        self._await_start(cancel)
        if self._is_reply_pending:
            self._receive(cancel, self._timeout_s)
        self._is_reply_pending = True
        try:
            self._pipe.send((method, arguments, keywords))
        except OSError as error:
            self.close()
            raise EdgeVlaError(
                ErrorCode.TIMEOUT, "The planner's process took no request. Send the goal again."
            ) from error
        code, value = self._receive(cancel, self._timeout_s)
        raise_for_code(code, value)
        return cast(PlanT, value)

    def close(self) -> None:
        stop_child(self._child)
        self._pipe.close()

    def _spawn(self) -> None:
        # Pickle is safe here: a socket pair has no address that anyone else could connect to.
        parent_socket, child_socket = socket.socketpair()
        # Time out sends: a scene exceeds the socket's buffer, so a frozen child would block them.
        parent_socket.setsockopt(
            socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _SEND_TIMEOUT_S, 0)
        )
        with child_socket:
            self._child = _SPAWNER.submit(
                start_child,
                module_command(__name__, str(child_socket.fileno())),
                pass_fds=[child_socket.fileno()],
                env={**os.environ, **_SINGLE_THREAD_ENV, "PYTHONPATH": os.pathsep.join(sys.path)},
            ).result()
        self._pipe = Connection(parent_socket.detach())
        self._started = self._is_reply_pending = False
        self._pipe.send(self._setup)

    def _await_start(self, cancel: CancelToken) -> None:
        if not self._started:
            code, message = self._receive(cancel, _START_TIMEOUT_S)
            if code is not ErrorCode.OK:
                self.close()
                raise EdgeVlaError(code, message)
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
        self._is_reply_pending = False
        return reply


def _attempt(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[ErrorCode, Any]:
    try:
        return ErrorCode.OK, work(*arguments, **keywords)
    except EdgeVlaError as error:
        return error.code, error.message
    except Exception as error:
        traceback.print_exc()
        message = f"Internal error in the planner: {type(error).__name__}: {error}"
        return ErrorCode.INTERNAL_ERROR, message


def _serve(pipe: Connection) -> None:
    """The child's main loop: build the planner, then answer one request after another."""
    try:
        code, planner = _attempt(PrimitivePlanner, *pipe.recv())
        pipe.send((code, None if code is ErrorCode.OK else planner))
        while True:
            method, arguments, keywords = pipe.recv()
            pipe.send(_attempt(method, planner, *arguments, **keywords))
    except (EOFError, OSError):
        os._exit(0)  # Skip all destructors, since MoveIt's crashes.


if __name__ == "__main__":
    _serve(Connection(int(sys.argv.pop())))
