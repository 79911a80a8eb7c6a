"""Reports the loss of any node of the stack, quickly enough to halt a moving arm."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edge_vla_common.ros.presence import Presence

DIED = "has died"
_LOSS_PHRASES = {
    "unconfigured": "was restarted",
    "inactive": "was deactivated",
    "finalized": "has ended",
}
_POLL_S = 0.02


class StackWatch:
    """Discovers nodes from their heartbeats, and reports each loss once. It is thread-safe.

    A node is lost when it leaves the state ``active``, or its process on this machine dies.
    ``on_loss`` receives its name and a phrase such as `DIED`.
    """

    def __init__(
        self, presence_of: Callable[[str], Presence], on_loss: Callable[[str, str], None]
    ) -> None:
        self._presence_of = presence_of
        self._on_loss = on_loss
        self._lock = threading.Lock()
        self._active_nodes: set[str] = set()
        self._local_nodes: dict[str, Presence] = {}

    def on_heartbeat(self, node: str, state: str) -> None:
        with self._lock:
            if state == "finalized":
                self._local_nodes.pop(node, None)
            elif node not in self._local_nodes and (presence := self._presence_of(node)).is_here():
                self._local_nodes[node] = presence
            if state == "active":
                self._active_nodes.add(node)
            elif node in self._active_nodes:
                self._active_nodes.remove(node)
                self._on_loss(node, _LOSS_PHRASES.get(state, f"is {state}"))

    def check(self) -> None:
        """Report each node on this machine whose process has died."""
        for node, presence in list(self._local_nodes.items()):
            if not presence.is_here():
                with self._lock:
                    if self._local_nodes.pop(node, None):
                        self._active_nodes.discard(node)
                        self._on_loss(node, DIED)


@contextmanager
def polling(*checks: Callable[[], None]) -> Iterator[None]:
    """Run liveness checks 50 times a second, on a thread that no ROS callback can delay."""
    ended = threading.Event()

    def poll() -> None:
        while not ended.wait(_POLL_S):
            for check in checks:
                check()

    thread = threading.Thread(target=poll, name="liveness", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
