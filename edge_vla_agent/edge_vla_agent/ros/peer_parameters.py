"""The other nodes' parameters, for the records. They are asked for once, and not for each goal."""

import time
from collections.abc import Collection
from functools import partial
from typing import Any

from rcl_interfaces.msg import ParameterEvent, ParameterType, ParameterValue
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.node import Node
from rclpy.task import Future

from edge_vla_common.ros import names

_PEERS = (names.PERCEPTION_NODE, names.REASONING_NODE, names.CONTROL_NODE)
_PATIENCE_S = 5.0  # DDS may lose the reply to a client that it has only just discovered.
_FIELDS = {
    getattr(ParameterType, f"PARAMETER_{kind.upper()}"): f"{kind}_value"
    for scalar in ("bool", "integer", "double", "string")
    for kind in (scalar, f"{scalar}_array")
}


class PeerParameters:
    """Create it before the node spins, and call `refresh` on the executor's thread."""

    def __init__(self, node: Node) -> None:
        self._peers = {name: _Peer(node, name) for name in _PEERS}
        self._prefix = f"{node.get_namespace().rstrip('/')}/"
        node.create_subscription(ParameterEvent, "/parameter_events", self._hear_change, 10)

    def values(self) -> dict[str, dict[str, Any]]:
        """By node and dotted name, for the nodes that have answered."""
        return {name: values for name, peer in self._peers.items() if (values := peer.values)}

    def refresh(self, lacking: Collection[str]) -> None:
        """Ask the nodes that are ready. A lacking one may come back with other values."""
        for name, peer in self._peers.items():
            if name in lacking:
                peer.outdate()
            else:
                peer.ask()

    def _hear_change(self, event: ParameterEvent) -> None:
        if peer := self._peers.get(event.node.removeprefix(self._prefix)):
            peer.outdate()


class _Peer:
    def __init__(self, node: Node, name: str) -> None:
        self.values: dict[str, Any] = {}
        self._list = node.create_client(ListParameters, f"{name}/list_parameters")
        self._get = node.create_client(GetParameters, f"{name}/get_parameters")
        self._asked: Future | None = None
        self._asked_at = 0.0

    def outdate(self) -> None:
        """Ask again later. The values stay, for the record of the goal that the node let down."""
        if self._asked:
            self._list.remove_pending_request(self._asked)
            self._get.remove_pending_request(self._asked)
        self._asked = None

    def ask(self) -> None:
        if (
            self._asked
            and not self._asked.done()
            and time.monotonic() > self._asked_at + _PATIENCE_S
        ):
            self.outdate()
        if self._asked is None and self._list.service_is_ready() and self._get.service_is_ready():
            self._asked_at = time.monotonic()
            self._asked = self._list.call_async(ListParameters.Request())
            self._asked.add_done_callback(self._hear_names)

    def _hear_names(self, answer: Future) -> None:
        if self._asked and answer is self._asked:
            listed = list(self._asked.result().result.names)
            self._asked = self._get.call_async(GetParameters.Request(names=listed))
            self._asked.add_done_callback(partial(self._hear_values, listed))

    def _hear_values(self, listed: list[str], answer: Future) -> None:
        pairs = zip(listed, answer.result().values, strict=False)
        self.values = {name: _plain(value) for name, value in pairs if value.type in _FIELDS}


def _plain(value: ParameterValue) -> Any:
    field = _FIELDS[value.type]
    return list(getattr(value, field)) if "array" in field else getattr(value, field)
