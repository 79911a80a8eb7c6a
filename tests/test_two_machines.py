"""Reasoning on one machine and the rest on another, with nothing between them but a cable.

Each machine is this file, run as a program in network and mount namespaces of its own.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

pytest.importorskip("rclpy")

from edge_vla_agent.client import Client
from edge_vla_bringup.domain import claim_stack, private_domain
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.errors import EdgeVlaError

INSTRUCTION = "move coffee box to the sum of two plus one"
UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]
LIMIT_S = 600


def run(command):
    subprocess.run(command.split(), check=True, timeout=60)


def plug_in(address):
    run("mount -t tmpfs tmpfs /dev/shm")  # Else DDS could pass by the cable, through shared memory.
    run("ip link set lo up")
    run(f"ip address add {address}/24 dev cable")
    run("ip link set cable up")
    # Fast DDS lists the live interfaces once in a process's life, so both ends must be up first.
    deadline = time.monotonic() + 60
    while b"state UP" not in subprocess.check_output(["ip", "link", "show", "cable"], timeout=60):
        assert time.monotonic() < deadline, "the cable has no carrier"
        time.sleep(0.1)


def boot(address):
    plug_in(address)
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"


def bytes_sent():
    rows = (row.split(":") for row in Path("/proc/net/dev").read_text().splitlines()[2:])
    return next(int(counts.split()[8]) for name, counts in rows if name.strip() == "cable")


def refusal_of_second_reasoning_node():
    try:
        with mock.patch("edge_vla_bringup.domain._DISCOVERY_S", 60):  # For a loaded machine.
            claim_stack(StackOptions(nodes="reasoning"))
    except EdgeVlaError as error:
        return error.message
    return "not refused"


def jetson(folder):
    print("on", flush=True)
    sys.stdin.readline()
    boot("192.0.2.2")
    with PortableStack(StackOptions(nodes="reasoning"), folder / "jetson"):
        sys.stdin.read()


def workstation(folder):
    command = [*UNSHARE, sys.executable, __file__, "jetson", folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline() == b"on\n"
        run(f"ip link add name cable type veth peer name cable netns {other.pid}")
        other.stdin.write(b"plugged in\n")
        other.stdin.flush()
        boot("192.0.2.1")
        options = StackOptions(nodes="perception,agent,control", scene="numbers")
        with PortableStack(options, folder / "workstation"), Client(connect_timeout_s=60) as robot:
            report = robot.execute(INSTRUCTION).to_json()
            report["second_reasoning_node"] = refusal_of_second_reasoning_node()
        report["bytes_sent"] = bytes_sent()
    (folder / "report.json").write_text(json.dumps(report))


def why_not_possible():
    for tool in ("unshare", "ip", "mount"):
        if not shutil.which(tool):
            return f"'{tool}' is not installed (Debian's util-linux, iproute2 and mount)"
    trial = "mount -t tmpfs tmpfs /dev/shm && ip link add name one type veth peer name two"
    tried = subprocess.run(
        [*UNSHARE, "sh", "-c", trial], capture_output=True, text=True, timeout=60
    )
    return tried.returncode and f"network namespaces may not be made here: {tried.stderr.strip()}"


def test_a_goal_is_reasoned_about_on_another_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if reason := why_not_possible():
        pytest.skip(reason)
    with private_domain():
        command = [*UNSHARE, sys.executable, __file__, "workstation", tmp_path]
        subprocess.run(command, check=True, timeout=LIMIT_S)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["outcome"] == "done", report
    assert not (tmp_path / "workstation" / "reasoning.log").exists()
    assert report["bytes_sent"] > 640 * 480 * 3
    assert "already running" in report["second_reasoning_node"]


if __name__ == "__main__":
    {"jetson": jetson, "workstation": workstation}[sys.argv[1]](Path(sys.argv[2]))
