"""Detects at once that a node's process on this machine has died.

A heartbeat timeout takes seconds, because a busy process also misses heartbeats. So each node binds
a Linux abstract socket, which the kernel frees when the process ends. No data is sent over it.
"""

import contextlib
import socket
import uuid


class Presence:
    """The liveness socket of one node, identified by ROS domain, namespace and name."""

    def __init__(self, domain_id: int, namespace: str, node: str) -> None:
        digest = uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace}/{node}")
        self._address = f"\0edge-vla/node/{domain_id}/{digest}"

    def bind(self) -> socket.socket:
        """Bind the socket. The node counts as alive until it is closed."""
        bound = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        with contextlib.suppress(OSError):  # A node of the same name holds it.
            bound.bind(self._address)
        return bound

    def is_here(self) -> bool:
        """Whether the node is alive in this network namespace. False for a remote node."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
            return probe.connect_ex(self._address) == 0
