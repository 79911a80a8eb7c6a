"""Caches the other nodes' parameters, so that goal records can include them without a delay."""

import threading
from collections.abc import Collection
from typing import Any

from rcl_interfaces.msg import ParameterEvent
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python

from edge_vla_agent.ros.robot import PEERS
from edge_vla_common.ros.calls import ServiceCaller

_REPLY_TIMEOUT_S = 5.0  # DDS may lose the reply to a client that it has only just discovered.


class PeerParameters:
    """Fetches parameters in the background. Create it before the node spins.

    Attributes:
        values: By node name and then by dotted name. A lost node's last values are kept, for the
            record of the goal that fails.
    """

    def __init__(self, node: Node) -> None:
        self.values: dict[str, dict[str, Any]] = {}
        self._outdated = set(PEERS)
        self._list_clients = {
            n: ServiceCaller(node, ListParameters, f"{n}/list_parameters") for n in PEERS
        }
        self._get_clients = {
            n: ServiceCaller(node, GetParameters, f"{n}/get_parameters") for n in PEERS
        }
        self._prefix = f"{node.get_namespace().rstrip('/')}/"
        node.create_subscription(ParameterEvent, "/parameter_events", self._on_parameter_event, 10)

    def refresh(self, unready: Collection[str]) -> None:
        """Fetch outdated values. An unready node may be restarting, so it is asked next time."""
        to_fetch, self._outdated = self._outdated.difference(unready), set(unready)
        for name in to_fetch:
            threading.Thread(target=self._fetch, args=(name,), daemon=True).start()

    def _on_parameter_event(self, event: ParameterEvent) -> None:
        if (name := event.node.removeprefix(self._prefix)) in PEERS:
            self._outdated.add(name)

    def _fetch(self, name: str) -> None:
        try:
            parameter_names = (
                self._list_clients[name]
                .call(ListParameters.Request(), _REPLY_TIMEOUT_S)
                .result.names
            )
            reply = self._get_clients[name].call(
                GetParameters.Request(names=parameter_names), _REPLY_TIMEOUT_S
            )
        except Exception:  # No reply came, or this node is shutting down.
            self._outdated.add(name)
            return
        values = zip(parameter_names, map(parameter_value_to_python, reply.values), strict=False)
        self.values[name] = {key: value for key, value in values if value is not None}
