"""By default, a neighbour on the network can neither see a stack's topics nor move its arm.

The robot and the neighbour are this file, run in network and mount namespaces of their own, and
joined by a cable. The neighbour knows the robot's address, ROS domain and Gazebo partition.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("gz")

from rclpy.node import Node
from test_two_machines import LIMIT_S, UNSHARE, plug_in, run, why_not_possible

from edge_vla_agent.client import Client
from edge_vla_bringup.domain import private_domain
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.ros.spinning import private_context
from edge_vla_sim.gazebo.transport import GazeboNode

ROBOT, NEIGHBOUR = "192.0.2.1", "192.0.2.2"
TOPICS = {"/joint_states", "/clock"}
LISTEN_S = 10  # DDS announces itself every 3 s, and Gazebo every second.


def neighbour(folder):
    print("on", flush=True)
    sys.stdin.readline()
    plug_in(NEIGHBOUR)
    run("ip route add default dev cable")
    os.environ.update(ROS_STATIC_PEERS=ROBOT, GZ_RELAY=ROBOT, GZ_IP=NEIGHBOUR)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    sys.stdin.readline()
    gazebo, listen_s = GazeboNode(), 60 if os.environ.get("EXPECT_OPEN") else LISTEN_S
    with private_context() as context:
        node, deadline = Node("neighbour", context=context), time.monotonic() + listen_s
        try:
            with Client(connect_timeout_s=listen_s) as client:
                moved = client.call("move_to_pose", {"position_m": [0.5, 0, 0.3]}).ok
        except EdgeVlaError:
            moved = False

        def topics():
            return TOPICS & {name for name, _ in node.get_topic_names_and_types()}

        # The node discovers the robot by itself, which may take longer than the client's move.
        while topics() != TOPICS and time.monotonic() < deadline:
            time.sleep(0.1)
        seen = {"ros": sorted(topics()), "gazebo": gazebo._node.topic_list(), "moved": moved}
    (folder / "seen.json").write_text(json.dumps(seen))


@contextlib.contextmanager
def whole_stack(folder):
    with PortableStack(StackOptions(), folder / "logs"), Client(connect_timeout_s=60) as client:
        yield client


@contextlib.contextmanager
def mock_stack(_):
    """The four nodes without physics, which start quickly, and one Gazebo topic."""
    import mock_cell

    gazebo = GazeboNode()
    with mock.patch("mock_cell.private_domain"), mock_cell.mock_cell() as cell:
        cell.topic = gazebo.advertise("/clock", "Clock")
        cell.reset()
        yield cell.client


def robot(folder):
    command = [*UNSHARE, sys.executable, __file__, "neighbour", folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline() == b"on\n"
        run(f"ip link add name cable type veth peer name cable netns {other.pid}")
        other.stdin.write(b"plugged in\n")
        other.stdin.flush()
        plug_in(ROBOT)
        with {"whole": whole_stack, "mock": mock_stack}[sys.argv[3]](folder) as client:
            assert client.observe().entities  # Whole frames get through.
            other.communicate(b"up\n")
            sockets = subprocess.check_output(["ss", "-Htuln"], text=True, timeout=60)
    (folder / "sockets.txt").write_text(sockets)


def listen_in(folder, monkeypatch, stack, **settings):
    """The addresses that the robot listens on beyond loopback, and what the neighbour got."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if reason := why_not_possible():
        pytest.skip(reason)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    with private_domain():
        chosen = ("ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY", "FASTRTPS", "GZ_IP")
        unset = {name: value for name, value in os.environ.items() if not name.startswith(chosen)}
        command = [*UNSHARE, sys.executable, __file__, "robot", folder, stack]
        subprocess.run(command, check=True, timeout=LIMIT_S, env=unset | settings)
    hosts = [row.split()[4] for row in (folder / "sockets.txt").read_text().splitlines()]
    assert len(hosts) > 4
    # Humble also binds DDS's multicast group, which it joins on loopback alone.
    local = ("127.0.0.1:", "0.0.0.0%lo:", "239.255.0.1:")
    seen = json.loads((folder / "seen.json").read_text())
    return [host for host in hosts if not host.startswith(local)], seen


@pytest.mark.parametrize("stack", ["mock", "whole"])
def test_nothing_outside_sees_a_topic_or_moves_the_arm(tmp_path, monkeypatch, stack):
    exposed, seen = listen_in(tmp_path, monkeypatch, stack)
    assert exposed == []
    assert seen == {"ros": [], "gazebo": [], "moved": False}


def test_the_same_neighbour_reaches_a_stack_that_was_opened(tmp_path, monkeypatch):
    opened = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "GZ_IP": ROBOT, "EXPECT_OPEN": "1"}
    exposed, seen = listen_in(tmp_path, monkeypatch, "mock", **opened)
    assert exposed
    assert seen["ros"] == ["/clock", "/joint_states"]
    assert seen["gazebo"]
    assert seen["moved"]


if __name__ == "__main__":
    {"robot": robot, "neighbour": neighbour}[sys.argv[1]](Path(sys.argv[2]))
