"""Call Gazebo's services through a child process, which avoids a deadlock in the Python bindings.

The bindings hold the GIL while they wait for a reply. In a process with subscriptions, a callback
then waits for the GIL on the thread that would deliver that reply.
"""

import socket
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from edge_vla_common.child_processes import start_child, stop_child
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.transport import GazeboNode, message_type

_TIMEOUT_S = 120.0
_CHECK_PERIOD_S = 0.1


class ServiceClient:
    """Calls the world's services. Create it on the main thread, and use it from one thread."""

    def __init__(self, check: Callable[[], None]) -> None:
        """``check`` is called while a reply is awaited, and must raise if Gazebo has failed."""
        self._check = check
        ours, theirs = socket.socketpair()
        with theirs:
            self._child = start_child([sys.executable, "-m", __name__], stdin=theirs)
        self._connection = Connection(ours.detach())

    def call(self, service: str, request: Any, reply_type: str = "Boolean") -> Any:
        """Return the reply. For a command, that means only that Gazebo has queued it."""
        call = (service, request.DESCRIPTOR.name, request.SerializeToString(), reply_type)
        try:
            self._connection.send(call)
            while not self._connection.poll(_CHECK_PERIOD_S):  # The child enforces the timeout.
                self._check()
            reply = self._connection.recv()
        except (OSError, EOFError):
            reply = None
        if reply is None:
            raise EdgeVlaError(
                ErrorCode.TIMEOUT, f"Gazebo did not answer '{service}'. Restart the simulator."
            )
        return message_type(reply_type).FromString(reply)

    def close(self) -> None:
        self._connection.close()
        stop_child(self._child)


def _serve() -> None:
    """In the child process: make each call that arrives on stdin, and send back the reply."""
    node = GazeboNode()
    parent = Connection(sys.stdin.fileno())
    while True:
        try:
            service, request_type, data, reply_type = parent.recv()
        except EOFError:
            return
        request = message_type(request_type).FromString(data)
        reply = node.request(f"{topics.WORLD}/{service}", request, reply_type, _TIMEOUT_S)
        parent.send(None if reply is None else reply.SerializeToString())


if __name__ == "__main__":
    _serve()
