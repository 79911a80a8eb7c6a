"""Caches the other nodes' parameters, so that goal records can include them without a delay."""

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
_REPLY_TIMEOUT_S = 5.0  # DDS may lose the reply to a client that it has only just discovered.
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
        node.create_subscription(ParameterEvent, "/parameter_events", self._on_parameter_event, 10)

    def values(self) -> dict[str, dict[str, Any]]:
        """The parameters of the nodes that have answered, by node name and then by dotted name."""
        return {name: values for name, peer in self._peers.items() if (values := peer.values)}

    def refresh(self, unready: Collection[str]) -> None:
        """Request missing values. An unready node's are invalidated, as it may be restarting."""
        for name, peer in self._peers.items():
            if name in unready:
                peer.invalidate()
            else:
                peer.request_if_needed()

    def _on_parameter_event(self, event: ParameterEvent) -> None:
        if peer := self._peers.get(event.node.removeprefix(self._prefix)):
            peer.invalidate()


class _Peer:
    def __init__(self, node: Node, name: str) -> None:
        self.values: dict[str, Any] = {}
        self._list = node.create_client(ListParameters, f"{name}/list_parameters")
        self._get = node.create_client(GetParameters, f"{name}/get_parameters")
        self._request: Future | None = None
        self._requested_at = 0.0

    def invalidate(self) -> None:
        """Request again later. The old values stay, for the record of a goal that is failing."""
        if self._request:
            self._list.remove_pending_request(self._request)
            self._get.remove_pending_request(self._request)
        self._request = None

    def request_if_needed(self) -> None:
        if (
            self._request
            and not self._request.done()
            and time.monotonic() > self._requested_at + _REPLY_TIMEOUT_S
        ):
            self.invalidate()
        if self._request is None and self._list.service_is_ready() and self._get.service_is_ready():
            self._requested_at = time.monotonic()
            self._request = self._list.call_async(ListParameters.Request())
            self._request.add_done_callback(self._on_names)

    def _on_names(self, answer: Future) -> None:
        if self._request and answer is self._request:
            listed = list(self._request.result().result.names)
            self._request = self._get.call_async(GetParameters.Request(names=listed))
            self._request.add_done_callback(partial(self._on_values, listed))

    def _on_values(self, listed: list[str], answer: Future) -> None:
        pairs = zip(listed, answer.result().values, strict=False)
        self.values = {name: _to_python(value) for name, value in pairs if value.type in _FIELDS}


def _to_python(value: ParameterValue) -> Any:
    field = _FIELDS[value.type]
    return list(getattr(value, field)) if "array" in field else getattr(value, field)
