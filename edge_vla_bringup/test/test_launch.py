"""A judged pick through ``ros2 launch``: on a ROS installation, the check of the whole stack."""

import contextlib
import importlib.util
import shutil
import signal
import subprocess
import threading
import time

import pytest

pytest.importorskip("launch_ros", reason="this needs a ROS installation with launch_ros")

from ament_index_python.packages import get_packages_with_prefixes
from rclpy.node import Node

from edge_vla_bringup.domain import private_domain
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.ros import names, qos
from edge_vla_common.ros.calls import ActionCaller
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_description.profile import load_robot_profile
from edge_vla_interfaces.action import ExecuteInstruction
from edge_vla_interfaces.msg import Heartbeat
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.scene_file import load_scene

SCENE, INSTRUCTION = "numbers", "move coffee box to the sum of two plus one"
START_S, SILENCE_S, STOP_S = 600, 120, 120


def skip_without(packages, modules):
    lacking = [name for name in packages if name not in get_packages_with_prefixes()]
    lacking += [name for name in modules if not importlib.util.find_spec(name)]
    lacking += [] if shutil.which("ros2") else ["ros2"]
    if lacking:
        pytest.skip(f"not installed: {', '.join(lacking)}")


@contextlib.contextmanager
def launched(*arguments):
    command = ["ros2", "launch", "edge_vla_bringup", "bringup.launch.py", *arguments]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as launch:
        try:
            yield launch
            launch.send_signal(signal.SIGINT)
            assert launch.wait(STOP_S) == 0
        finally:
            launch.kill()


@pytest.mark.parametrize(
    ("arguments", "packages", "modules"),
    [
        pytest.param(
            ["planner:=moveit"],
            ["moveit_py", "ros_gz_bridge", "robot_state_publisher", "tf2_ros"],
            [],
            id="moveit-and-ros_gz_bridge",
        ),
        pytest.param(
            ["planner:=roboplan", "bridge:=portable", "publish_tf:=false"],
            [],
            ["roboplan"],
            id="roboplan-and-portable-bridge",
        ),
    ],
)
def test_a_judged_pick(arguments, packages, modules):
    skip_without(packages, [*modules, "gz", "torch"])
    scene, ready = load_scene(SCENE), threading.Event()

    def on_heartbeat(beat):
        if beat.node == "lifecycle_manager" and beat.ready:
            ready.set()

    with (
        private_domain(),
        launched(f"scene:={SCENE}", "namespace:=cell", "rviz:=false", *arguments) as launch,
        private_context() as context,
    ):
        node = Node("user", namespace="cell", context=context)
        node.create_subscription(Heartbeat, names.HEARTBEAT_TOPIC, on_heartbeat, qos.HEARTBEAT)
        agent = ActionCaller(node, ExecuteInstruction, names.EXECUTE_INSTRUCTION_ACTION)
        with spinning(node):
            deadline = time.monotonic() + START_S
            while not ready.wait(0.5):
                assert launch.poll() is None, "the launch ended; its output says why"
                assert time.monotonic() < deadline
            task = scene.task_for(INSTRUCTION)
            with TaskWatcher(scene, task, load_robot_profile("ur5")) as watcher:
                goal = ExecuteInstruction.Goal(instruction=INSTRUCTION)
                result = agent.call(goal, SILENCE_S, CancelToken())
                verdict = watcher.verdict()
    assert result.outcome == "done", result.message
    assert verdict.success, verdict
