"""Monitors whether the perception, reasoning and control nodes are alive and ready."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from edge_vla_common.ros.presence import Presence


@dataclass
class _Peer:
    state: str = ""
    ready: bool = False
    last_heartbeat_s: float = 0.0
    is_local: bool = False
    restarted: bool = False


class PeerMonitor:
    """Detects a local node's death at once, by its `Presence`, and other losses by heartbeat."""

    def __init__(self, presences: Mapping[str, Presence]) -> None:
        self._presences = presences
        self._peers = {name: _Peer() for name in presences}

    def on_heartbeat(self, name: str, state: str, ready: bool) -> None:
        """Process a heartbeat. Those of unmonitored nodes are ignored."""
        if peer := self._peers.get(name):
            # Skipping "inactive" on the way to "unconfigured" means that the process restarted.
            peer.restarted |= state == "unconfigured" and peer.state in ("active", "finalized")
            if state == "unconfigured" or not peer.is_local:
                peer.is_local = self._presences[name].is_here()
            peer.state, peer.ready, peer.last_heartbeat_s = state, ready, time.monotonic()

    def begin_goal(self) -> None:
        for peer in self._peers.values():
            peer.restarted = False

    def is_ready(self, name: str, silence_s: float) -> bool:
        return self._peers[name].ready and not self._describe_absence(name, silence_s)

    def is_absent(self, name: str, silence_s: float) -> bool:
        return bool(self._describe_absence(name, silence_s))

    def describe_lost_node(self, silence_s: float) -> str:
        """Why the running goal cannot continue, or an empty string.

        A restart counts as a loss, since the new process has lost the scene's state.
        """
        for name, peer in self._peers.items():
            if peer.restarted:
                return f"The {name} node was restarted. See its log."
            if absence := self._describe_absence(name, silence_s):
                return f"The {name} node {absence}. See its log."
        return ""

    def _describe_absence(self, name: str, silence_s: float) -> str:
        peer = self._peers[name]
        if peer.is_local and not self._presences[name].is_here():
            return "has died"
        if peer.state == "finalized":  # The lifecycle manager reports dead nodes as finalized.
            return "has ended"
        silent = peer.state and time.monotonic() - peer.last_heartbeat_s > silence_s
        return "has gone silent" if silent else ""
