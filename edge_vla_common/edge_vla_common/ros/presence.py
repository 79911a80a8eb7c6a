"""Whether a node's process is alive on this machine, told at once and whatever the load.

Silence proves a death only after seconds, since a busy process is silent too. So each node also
holds a name among Linux's abstract sockets, which the kernel frees when its process ends. Nothing
is ever sent to it.
"""

import contextlib
import socket
import uuid


class Presence:
    """The mark of the node with this name, namespace and ROS domain."""

    def __init__(self, domain_id: int, namespace: str, node: str) -> None:
        digest = uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace}/{node}")
        self._address = f"\0edge-vla/node/{domain_id}/{digest}"

    def show(self) -> socket.socket:
        """Be present until the socket is closed."""
        mark = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        with contextlib.suppress(OSError):  # A namesake has it, and heartbeats remain.
            mark.bind(self._address)
        return mark

    def is_here(self) -> bool:
        """False also for a node on another machine, or in another network namespace."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
            return probe.connect_ex(self._address) == 0
