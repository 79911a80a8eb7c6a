"""Restricts Gazebo's discovery sockets to the loopback device.

gz-transport binds them to every interface, whatever ``GZ_IP`` says. Another machine could use
them to list the topics, and announce itself as a publisher of joint trajectories. No setting
changes that, so each socket is tied to ``lo`` once it exists. To do that for another program:

    python -m edge_vla_sim.gazebo.loopback PROGRAM [ARGUMENT]...
"""

import contextlib
import ctypes
import logging
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

_PIDFD_OPEN, _PIDFD_GETFD = 434, 438  # System call numbers, the same on x86-64 and aarch64.
_DISCOVERY_SOCKETS = 2  # One for topics and one for services.
_ANY_ADDRESS = "00000000"


def confine_discovery(pid: int) -> bool:
    """Bind the discovery sockets of this process, or of a child, to the loopback device.

    Returns False if the sockets do not exist yet, so the caller should try again. Does nothing if
    ``GZ_IP`` or ``GZ_RELAY`` asks for a network.
    """
    if os.environ.get("GZ_IP", "127.0.0.1") != "127.0.0.1" or os.environ.get("GZ_RELAY"):
        return True
    descriptors = _discovery_descriptors(pid)
    try:
        for descriptor in descriptors:
            with socket.socket(fileno=_duplicate(pid, descriptor)) as discovery_socket:
                if not discovery_socket.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16):
                    discovery_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    except OSError as error:
        logging.getLogger(__name__).warning(
            f"Gazebo's discovery ports stay open to the network: {error.strerror}. Closing them "
            "needs Linux 5.7 or later, and in Docker --cap-add SYS_PTRACE."
        )
        return True
    return len(descriptors) >= _DISCOVERY_SOCKETS


def confine_child(child: "subprocess.Popen[bytes]") -> None:
    """Wait until the child has opened its discovery sockets, and bind them to loopback."""
    while child.poll() is None and not confine_discovery(child.pid):
        time.sleep(0.02)


def _discovery_descriptors(pid: int) -> list[int]:
    """The process's file descriptors for UDP sockets on 0.0.0.0 at a discovery port."""
    ports = (
        os.environ.get("GZ_DISCOVERY_MSG_PORT", 10317),
        os.environ.get("GZ_DISCOVERY_SRV_PORT", 10318),
    )
    addresses = {f"{_ANY_ADDRESS}:{int(port):04X}" for port in ports}
    rows = (row.split() for row in Path("/proc/net/udp").read_text().splitlines()[1:])
    # Column 1 is the local address, and column 9 is the socket's inode.
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1] in addresses}
    descriptors = []
    for link in Path(f"/proc/{pid}/fd").glob("*"):
        with contextlib.suppress(OSError):  # The descriptor was just closed.
            if str(link.readlink()) in sockets:
                descriptors.append(int(link.name))
    return descriptors


def _duplicate(pid: int, descriptor: int) -> int:
    if pid == os.getpid():
        return os.dup(descriptor)
    pidfd = _system_call(_PIDFD_OPEN, pid, 0)
    try:
        return _system_call(_PIDFD_GETFD, pidfd, descriptor, 0)
    finally:
        os.close(pidfd)


def _system_call(*arguments: int) -> int:
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


if __name__ == "__main__":
    # If this wrapper is killed, `process_reaper` terminates the child too.
    program = subprocess.Popen(sys.argv[1:])
    confine_child(program)
    sys.exit(program.wait())
