"""Implements the checks of ``edge-vla doctor``. Each failed check comes with a remedy."""

import importlib
import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Mapping

from edge_vla_common.errors import ConfigurationError, EdgeVlaError
from edge_vla_tools.cli.host import Host

try:
    from edge_vla_control.parameters import installed_planner
    from edge_vla_perception.segmentation.learned import weights as sam_weights
    from edge_vla_reasoning.backends.profile import load_model_profile
    from edge_vla_reasoning.parameters import ReasoningParameters
    from edge_vla_reasoning.probe import Finding, probe_model
except ImportError as missing:
    raise ConfigurationError(
        f"A Python package is missing or too old ({missing}). Install the pins as in "
        f"{Host.detect().install_guide}."
    ) from missing

_TIMEOUT_S = 60.0
_MODULES = ("rclpy", "edge_vla_interfaces.action", "cv2", "scipy.spatial", "shapely")
_DDS_SETTINGS = re.compile(
    r"ROS_(AUTOMATIC_DISCOVERY_RANGE|LOCALHOST_ONLY|STATIC_PEERS|DISCOVERY_SERVER)"
    r"|RMW_IMPLEMENTATION|CYCLONEDDS_URI|FAST(RTPS|DDS)_DEFAULT_PROFILES_FILE"
)


def diagnose(model: str, endpoint: str) -> Iterator[Finding]:
    """Check everything, quickest first. A bad model name or endpoint raises before any check."""
    load_model_profile(model).endpoint_for(endpoint)
    host = Host.detect()
    machine = f"{host.system} on {host.machine}"
    if is_portable := "EDGE_VLA_APP_PREFIX" in os.environ:
        remedy = f"Delete {os.environ['EDGE_VLA_APP_PREFIX']}, and the next command reinstalls it."
        runtime = f"the portable runtime in {os.environ['EDGE_VLA_HOME']}, {machine}"
    else:
        remedy = f"Follow {host.install_guide}."
        runtime = f"ROS 2 {os.environ.get('ROS_DISTRO', '(not sourced)')}, {machine}"
    yield Finding("stack", None, runtime)
    yield Finding("guide to the robot stack", None, host.install_guide)
    libraries = check_imports("libraries", _MODULES, remedy)
    yield libraries
    if os.environ.get("ROS_DISTRO") == "humble":
        yield check_numpy(importlib.import_module("numpy").__version__, remedy)
    if libraries.passed:
        yield check_dds(remedy)
    yield check_gazebo(os.environ, remedy)
    if is_portable or installed_planner() == "roboplan":
        yield check_imports("planner", ["roboplan"], remedy)
    elif libraries.passed:
        moveit = check_moveit()
        yield moveit
        if moveit.passed:
            yield check_imports("planner", ["moveit.planning"], remedy)
    yield check_segmenter()
    yield from probe_model(ReasoningParameters(model=model, endpoint=endpoint))


def check_imports(name: str, modules: Iterable[str], remedy: str) -> Finding:
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:  # A broken native module may raise anything.
            cause = str(error).strip().partition("\n")[0]
            return Finding(name, False, f"{module} does not import ({cause}). {remedy}")
    return Finding(name, True, ", ".join(modules))


def check_numpy(version: str, remedy: str) -> Finding:
    if version.startswith("1."):
        return Finding("NumPy", True, version)
    return Finding("NumPy", False, f"Humble's binaries need NumPy 1, not {version}. {remedy}")


def check_segmenter() -> Finding:
    """Run SAM once. If it is not installed, the geometric segmenter is used, which is a note."""
    if notice := sam_weights.fallback_notice("auto"):
        return Finding("segmenter", None, notice)
    try:
        import numpy as np

        from edge_vla_perception.segmentation.learned.sam import Sam

        sam = Sam(sam_weights.require_weights())
        sam.decode(sam.encode(np.zeros((8, 8, 3), np.uint8)), np.full((1, 2), 0.5))
    except (KeyError, RuntimeError) as error:
        remedy = "Delete its folder in the model cache, and download the model again."
        return Finding("segmenter", False, f"SAM does not run ({error!r:.200}). {remedy}")
    except EdgeVlaError as error:
        return Finding("segmenter", False, error.message)
    except (ImportError, OSError) as error:
        return Finding("segmenter", False, f"PyTorch does not import ({error}). Reinstall it.")
    return Finding("segmenter", True, f"sam, with {sam_weights.NAME}")


def check_moveit() -> Finding:
    """Check MoveIt with the same function that the motion planner uses."""
    from edge_vla_control.planning.moveit_installation import check_moveit_installation

    try:
        return Finding("MoveIt", True, check_moveit_installation())
    except ConfigurationError as error:
        detail = f"{error.message} A machine that runs only reasoning needs no planner."
        return Finding("MoveIt", False, detail)


def check_gazebo(variables: Mapping[str, str], remedy: str) -> Finding:
    """Check that ``gz`` is Gazebo Harmonic. A missing Gazebo is a note, not a failure."""
    variables = dict(variables)
    if prefix := variables.get("EDGE_VLA_SIM_PREFIX"):
        variables.pop("LD_LIBRARY_PATH", None)
        variables |= {"PATH": f"{prefix}/bin:{os.defpath}", "GEM_HOME": f"{prefix}/share/rubygems"}
        remedy = f"Delete {prefix}, and the next command reinstalls it."
    program = shutil.which("gz", path=variables.get("PATH"))
    if program is None and not prefix:
        return Finding("Gazebo", None, f"It is not installed, so only sim:=false works. {remedy}")
    try:
        output = subprocess.run(
            [program or "gz", "sim", "--versions"],
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finding("Gazebo", False, f"`gz` does not run ({error}). {remedy}")
    if found := re.search(r"^8\.\d+\.\d+", output, re.MULTILINE):
        return Finding("Gazebo", True, f"Harmonic, gz-sim {found[0]}")
    return Finding("Gazebo", False, f"`gz sim --versions` lists no Harmonic (8). {remedy}")


def check_dds(remedy: str) -> Finding:
    """Send a message between two DDS participants, in a private domain that no robot uses."""
    from rclpy.node import Node
    from std_msgs.msg import Bool

    from edge_vla_bringup.domain import current_domain, private_domain
    from edge_vla_common.ros.spinning import private_context, spinning

    settings = [f"{k}={v}" for k, v in sorted(os.environ.items()) if _DDS_SETTINGS.fullmatch(k)]
    user_settings = ", ".join([f"domain {current_domain()}", *settings])
    received = threading.Event()
    with private_domain(), private_context() as one, private_context() as other:
        talker, listener = Node("talker", context=one), Node("listener", context=other)
        publisher = talker.create_publisher(Bool, "doctor", 1)
        listener.create_subscription(Bool, "doctor", lambda _: received.set(), 1)
        deadline = time.monotonic() + _TIMEOUT_S
        with spinning(talker), spinning(listener):
            while not received.wait(0.1) and time.monotonic() < deadline:
                publisher.publish(Bool())
    if received.is_set():
        detail = f"A message crossed loopback. `up`, `do` and `stop` use {user_settings}."
    else:
        detail = (
            "No message crossed loopback. Check that the interface `lo` is up and that no "
            f"firewall drops UDP on it. Otherwise: {remedy}"
        )
    return Finding("DDS", received.is_set(), detail)
