"""A thin wrapper around Gazebo's Python bindings for publishing, subscribing and service calls.

It works with gz-transport 13 (Harmonic) or 14, which have the same wire format.
"""

import importlib
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from edge_vla_common.errors import ConfigurationError
from edge_vla_sim.gazebo.loopback import confine_discovery

_VERSIONS = (("gz.transport13", "gz.msgs10"), ("gz.transport14", "gz.msgs11"))
_MODULE_OF = {  # The messages whose module is not their name in snake case.
    "Double_V": "double_v",
    "Pose_V": "pose_v",
    "StringMsg": "stringmsg",
    "SerializedStepMap": "serialized_map",
}


@cache
def _bindings() -> tuple[Any, str]:
    os.environ.setdefault("GZ_IP", "127.0.0.1")
    for transport, messages in _VERSIONS:
        try:
            importlib.import_module(messages)
            return importlib.import_module(transport), messages
        except ImportError:
            continue
    raise ConfigurationError(
        "Gazebo's Python bindings are missing. Install python3-gz-transport13 and "
        "python3-gz-msgs10, or use the edge-vla command."
    )


@cache
def message_type(name: str) -> Any:
    """The class of a message, from its name in ``gz.msgs``."""
    snake_case = "".join(f"_{c}" if c.isupper() else c for c in name).lstrip("_").lower()
    module = importlib.import_module(f"{_bindings()[1]}.{_MODULE_OF.get(name, snake_case)}_pb2")
    return getattr(module, name)


def message(type_name: str, /, **fields: Any) -> Any:
    return message_type(type_name)(**fields)


def seconds_of(stamp: Any) -> float:
    """Convert a ``gz.msgs.Time`` to seconds."""
    return float(stamp.sec + stamp.nsec * 1e-9)


class GazeboNode:
    """Publishes and subscribes. Callbacks run on Gazebo's own thread, one at a time."""

    def __init__(self) -> None:
        self._transport = _bindings()[0]
        self._node = self._transport.Node()
        confine_discovery(os.getpid())
        self._topics: list[str] = []

    def advertise(self, topic: str, type_name: str) -> Any:
        return self._node.advertise(topic, message_type(type_name))

    def subscribe(
        self, topic: str, type_name: str, callback: Callable[[Any], None], max_hz: int | None = None
    ) -> None:
        """Subscribe. Messages beyond ``max_hz`` are dropped before they reach Python."""
        options = self._transport.SubscribeOptions()
        if max_hz is not None:
            options.msgs_per_sec = max_hz
        self._node.subscribe(message_type(type_name), topic, callback, options)
        self._topics.append(topic)

    def request(self, service: str, request: Any, reply_type: str, timeout_s: float) -> Any:
        """Call a service, or return None on timeout. With subscriptions, use `ServiceClient`."""
        answered, reply = self._node.request(
            service, request, type(request), message_type(reply_type), round(timeout_s * 1000)
        )
        return reply if answered else None

    def close(self) -> None:
        """Unsubscribe, since a callback during interpreter shutdown would crash the process."""
        while self._topics:
            self._node.unsubscribe(self._topics.pop())
