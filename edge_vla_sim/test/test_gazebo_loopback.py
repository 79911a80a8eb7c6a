import subprocess
import sys

import pytest

PRIVATE_NETWORK = ["unshare", "--net", "--map-root-user"]
# Opens the discovery ports as gz-transport does, and prints the devices that they end up tied to.
PROGRAM = """
import socket, sys, time
sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(2)]
for each, port in zip(sockets, (10317, 10318)):
    each.bind(("", port))
for _ in range(500):
    devices = [each.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) for each in sockets]
    if all(devices):
        break
    time.sleep(0.02)
print(*(each.rstrip(b"\\0").decode() for each in devices))
sys.exit(7)
"""


def test_another_programs_discovery_is_tied_to_loopback():
    if subprocess.run([*PRIVATE_NETWORK, "true"]).returncode:
        pytest.skip("cannot make a network namespace")
    wrapper = [sys.executable, "-m", "edge_vla_sim.gazebo.loopback"]
    run = subprocess.run(
        [*PRIVATE_NETWORK, *wrapper, sys.executable, "-c", PROGRAM], capture_output=True, text=True
    )
    assert (run.stdout, run.returncode) == ("lo lo\n", 7), run.stderr
