"""Isolates stacks from each other: private ROS domains, and one stack per domain.

A name is claimed by binding a Linux abstract socket. The kernel frees it when its holders die.
A claim is valid within one network namespace, which is also the scope of DDS on loopback.
"""

import contextlib
import os
import random
import socket
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from edge_vla_bringup.options import StackOptions
from edge_vla_common.config.network import NETWORK_SETTINGS, dds_settings, is_dds_on_loopback
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode

# Users tend to choose low domain ids. Above 101, DDS ports overlap Linux's ephemeral port range.
_PRIVATE_DOMAINS = range(51, 102)
_MAX_DOMAIN = 232
_FIRST_DDS_PORT, _PORTS_PER_DOMAIN = 7400, 250
# Unset in a private domain, since they could make DDS or Gazebo reach other machines.
_DISCOVERY_SETTINGS = (
    *NETWORK_SETTINGS,
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_ENVIRONMENT_FILE",
    "GZ_RELAY",
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "ROS_LOCALHOST_ONLY",
    "ROS_SECURITY_ENABLE",
    "ROS_SUPER_CLIENT",
)
_EARLIER_STACK_EXIT_S = 3.0  # How long to wait for an earlier stack that is still exiting.
_DISCOVERY_S = 4.0  # Fast DDS announces each participant every 3 s.


def current_domain() -> int:
    text = os.environ.get("ROS_DOMAIN_ID", "").strip() or "0"
    if not (text.isascii() and text.isdigit() and int(text) <= _MAX_DOMAIN):
        raise ConfigurationError(f"ROS_DOMAIN_ID is '{text}'. Set it from 0 to {_MAX_DOMAIN}.")
    return int(text)


def gazebo_environment() -> dict[str, str]:
    """Gazebo's environment variables. The defaults are loopback and a partition per ROS domain."""
    defaults = {"GZ_IP": "127.0.0.1", "GZ_PARTITION": f"edge-vla-{current_domain()}"}
    return {name: os.environ.get(name) or value for name, value in defaults.items()}


@contextlib.contextmanager
def private_domain() -> Iterator[int]:
    """Move this process and its children to an unused ROS domain and Gazebo partition on loopback.

    It changes ``os.environ`` until the block ends, so create ROS and Gazebo nodes inside it.
    """
    used_domains = _domains_in_use()
    user_domain = os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0")
    for domain in random.SystemRandom().sample(_PRIVATE_DOMAINS, len(_PRIVATE_DOMAINS)):
        if (
            domain not in used_domains
            and str(domain) != user_domain
            and (claim := _claim(f"{domain}"))
        ):
            break
    else:
        raise EdgeVlaError(ErrorCode.BUSY, "Every private ROS domain is taken. End another run.")
    settings: dict[str, str | None] = {
        **dict.fromkeys(_DISCOVERY_SETTINGS),
        "ROS_DOMAIN_ID": str(domain),
        **dds_settings({"ROS_DISTRO": os.environ.get("ROS_DISTRO", "")}),
        "SKIP_DEFAULT_XML": "1",  # Fast DDS would read a profile from the working folder.
        "GZ_IP": "127.0.0.1",
        "GZ_PARTITION": f"edge-vla-{uuid.uuid4().hex}",
    }
    previous_settings = {name: os.environ.get(name) for name in settings}
    with claim:
        _set_environment(settings)
        try:
            yield domain
        finally:
            _set_environment(previous_settings)


def claim_stack(options: StackOptions) -> list[socket.socket]:
    """Reserve the node names until the returned sockets are closed. Raise ``BUSY`` if taken."""
    domain = current_domain()
    resource_names = {f"the node {options.namespace}/{node}" for node in options.nodes}
    if options.sim:
        resource_names.add("the simulator")  # One per domain: /clock has no namespace.
    claims: list[socket.socket] = []
    deadline = time.monotonic() + _EARLIER_STACK_EXIT_S
    with contextlib.ExitStack() as on_failure:
        for name in sorted(resource_names):
            while not (claim := _claim(f"{domain}/{uuid.uuid5(uuid.NAMESPACE_URL, name)}")):
                if time.monotonic() > deadline:
                    raise _already_running_error(name)
                time.sleep(0.1)
            claims.append(on_failure.enter_context(claim))
        if not is_dds_on_loopback(os.environ) and (node := _node_on_another_machine(options)):
            raise _already_running_error(f"the node {options.namespace}/{node}")
        on_failure.pop_all()
    return claims


def _already_running_error(what: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.BUSY,
        f"A stack is already running on ROS domain {current_domain()}, with {what}. "
        "Use it, end it, or set another ROS_DOMAIN_ID.",
    )


def _node_on_another_machine(options: StackOptions) -> str | None:
    """The name of one of the wanted nodes that already runs on another machine, if there is one."""
    from rclpy.node import Node

    from edge_vla_common.ros.spinning import private_context

    with private_context() as context, contextlib.ExitStack() as resources:
        node = Node(f"_edge_vla_{os.getpid()}", context=context, start_parameter_services=False)
        resources.callback(node.destroy_node)
        deadline = time.monotonic() + _DISCOVERY_S
        while time.monotonic() < deadline:
            time.sleep(0.1)
            for name in options.nodes:  # A node's topics are discovered before its name is.
                if node.count_publishers(f"{options.namespace}/{name}/transition_event"):
                    return name
    return None


def _claim(name: str) -> socket.socket | None:
    """Bind and return the socket that reserves a name, or None if the name is taken."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0edge-vla/{name}")
    except OSError:
        claim.close()
        return None
    return claim


def _domains_in_use() -> set[int]:
    try:
        rows = Path("/proc/net/udp").read_text().splitlines()[1:]
    except OSError:
        return set()
    ports = (int(row.split()[1].rpartition(":")[2], 16) for row in rows)
    return {(port - _FIRST_DDS_PORT) // _PORTS_PER_DOMAIN for port in ports}


def _set_environment(values: dict[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
