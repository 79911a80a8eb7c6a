"""Detects at once that a node's process on this machine has died.

A heartbeat timeout takes seconds, because a busy process also misses heartbeats. So each node
listens on a Linux abstract socket, which the kernel frees when the process ends. No data is sent.
"""

import contextlib
import errno
import socket
import struct
import uuid
from pathlib import Path
from typing import NamedTuple

_CREDENTIALS = struct.Struct("iII")  # SO_PEERCRED: the ids of a process, its user and its group.
_DYING_FLAGS = 0x404  # The kernel's PF_EXITING and PF_SIGNALED.


class ProcessState(NamedTuple):
    """Whether a process has begun to exit, and whether a signal such as SIGSTOP has frozen it."""

    dying: bool = False
    frozen: bool = False


def process_state(pid: int) -> ProcessState:
    """Read a process's state from /proc. Both flags are false if the process is not listed.

    A killed process closes its sockets only after it has dumped core and freed its memory, which
    can take seconds. Its flags in /proc show at once that it is dying.
    """
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return ProcessState(bool(int(fields[6]) & _DYING_FLAGS), fields[0] == b"T")
    except (OSError, IndexError):
        return ProcessState()


class Presence:
    """The liveness socket of one node, identified by ROS domain, namespace and name."""

    def __init__(self, domain_id: int, namespace: str, node: str) -> None:
        digest = uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace}/{node}")
        self._address = f"\0edge-vla/node/{domain_id}/{digest}"

    def bind(self) -> socket.socket:
        """Bind the socket. The node counts as alive until it is closed. See `discard_probes`."""
        listener = _new_socket()
        with contextlib.suppress(OSError):  # Another node has the same name.
            listener.bind(self._address)
            listener.listen(socket.SOMAXCONN)
        return listener

    def is_here(self) -> bool:
        """Whether the node is alive in this network namespace. False for a remote node."""
        with _new_socket() as probe:
            if error := probe.connect_ex(self._address):
                return error == errno.EAGAIN  # A busy node's queue of probes is full.
            peer = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        return not process_state(_CREDENTIALS.unpack(peer)[0]).dying


def discard_probes(listener: socket.socket) -> None:
    """Empty a bound socket's queue of connections, to which each `Presence.is_here` adds one."""
    with contextlib.suppress(OSError):
        while True:
            listener.accept()[0].close()


def _new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
