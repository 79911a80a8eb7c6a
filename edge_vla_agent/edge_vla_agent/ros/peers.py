"""Whether the nodes that a goal needs are still there."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from edge_vla_common.ros.presence import Presence


@dataclass
class _Peer:
    state: str = ""
    ready: bool = False
    heard_at: float = 0.0
    is_local: bool = False
    restarted: bool = False


class Peers:
    """A death on this machine shows at once, and any other loss by the heartbeats."""

    def __init__(self, presences: Mapping[str, Presence]) -> None:
        self._presences = presences
        self._peers = {name: _Peer() for name in presences}

    def hear(self, name: str, state: str, ready: bool) -> None:
        """Take any node's heartbeat."""
        if peer := self._peers.get(name):
            # A clean-up passes through "inactive", so this is a new process.
            peer.restarted |= state == "unconfigured" and peer.state in ("active", "finalized")
            if state == "unconfigured" or not peer.is_local:
                peer.is_local = self._presences[name].is_here()
            peer.state, peer.ready, peer.heard_at = state, ready, time.monotonic()

    def begin_goal(self) -> None:
        for peer in self._peers.values():
            peer.restarted = False

    def is_ready(self, name: str, silence_s: float) -> bool:
        return self._peers[name].ready and not self._absence(name, silence_s)

    def loss(self, silence_s: float) -> str:
        """Why the running goal cannot go on, or nothing. A new process has forgotten the table."""
        for name, peer in self._peers.items():
            if event := "was restarted" if peer.restarted else self._absence(name, silence_s):
                return f"The {name} node {event}. See its log."
        return ""

    def _absence(self, name: str, silence_s: float) -> str:
        peer = self._peers[name]
        if peer.is_local and not self._presences[name].is_here():
            return "has died"
        silent = peer.state and time.monotonic() - peer.heard_at > silence_s
        return "has gone silent" if silent else ""
