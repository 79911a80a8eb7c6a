import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node
from toy_stack import ToyStack, events, eventually, survivors

from edge_vla_bringup.domain import private_domain
from edge_vla_bringup.supervision import StackState
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros.calls import ServiceCaller
from edge_vla_common.ros.heartbeats import listen_to_heartbeats
from edge_vla_common.ros.spinning import private_context, spinning


@pytest.fixture(autouse=True)
def nothing_survives(tmp_path):
    with private_domain():
        yield
    assert not survivors(tmp_path)


def parameters(folder, **nodes):
    file = folder / "parameters.yaml"
    file.write_text(json.dumps({name: {"ros__parameters": each} for name, each in nodes.items()}))
    return file


def shared_memory_of(pids):
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in pids)
    names = set(re.findall(r"/dev/shm/fast\w+", maps))
    # Every domain on the machine uses the ports from 7000 to 7399.
    return {Path(name) for name in names if not re.search(r"port7[0-3]\d\d$", name)}


@pytest.mark.slow
def test_a_whole_life_in_a_namespace(tmp_path):
    given = {"fault": "", "text": "true", "numbers": [0, 0.5, 1e-7]}
    odd = {"text": "a: 'b' \"c\" # $(d) é\n"}
    file = parameters(tmp_path, control=given, perception=odd)
    with (
        ToyStack(tmp_path, namespace="cell/one", params_file=file) as stack,
        private_context() as context,
    ):
        assert json.loads((tmp_path / "control.json").read_text()) == given
        assert json.loads((tmp_path / "perception.json").read_text())["text"] == odd["text"]
        node, levels = Node("user", context=context), {}
        node.create_subscription(
            DiagnosticArray,
            "/diagnostics",
            lambda array: levels.update({each.name: each.level for each in array.status}),
            10,
        )
        manager = ServiceCaller(node, ChangeState, "/cell/one/lifecycle_manager/change_state")
        with spinning(node):
            assert eventually(lambda: levels.get("/cell/one/control") == DiagnosticStatus.OK)
            for transition, state in [
                (Transition.TRANSITION_DEACTIVATE, "perception: inactive; control: inactive"),
                (Transition.TRANSITION_ACTIVATE, "Ready."),
            ]:
                manager.call(ChangeState.Request(transition=Transition(id=transition)), 60)
                assert eventually(lambda wanted=state: stack.status.message == wanted)

        with pytest.raises(EdgeVlaError, match="already running") as raised:
            ToyStack(tmp_path / "second", namespace="cell/one").__enter__()
        assert raised.value.code == ErrorCode.BUSY
        stack.check()
    order = ["perception start", "control start", "control halt", "perception halt"]
    assert events(tmp_path) == order * 2


@pytest.mark.parametrize(
    ("values", "code", "message"),
    [
        ({"fault": "refuse"}, ErrorCode.MODEL_UNAVAILABLE, "control node .* No weights. Pull them"),
        ({"fault": "exit"}, ErrorCode.INTERNAL_ERROR, "control process ended: Out of cheese"),
        ({"falt": "x"}, ErrorCode.INVALID_CONFIGURATION, "no parameter 'falt'. Did you mean"),
    ],
)
def test_a_failed_start_gives_the_cause(tmp_path, values, code, message):
    file = parameters(tmp_path, control=values)
    with pytest.raises(EdgeVlaError, match=message) as raised:
        ToyStack(tmp_path, nodes="control", params_file=file, use_respawn=True).__enter__()
    assert raised.value.code == code


def test_a_manager_that_says_nothing_ends_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_vla_bringup.runner._MANAGER_SILENCE_S", 0.0)
    with pytest.raises(EdgeVlaError, match="manager does not answer"):
        ToyStack(tmp_path, nodes="control").__enter__()


@pytest.mark.slow
def test_a_crash_ends_the_stack_unasked_and_leaves_no_shared_memory(tmp_path):
    with ToyStack(tmp_path) as stack:
        segments = shared_memory_of(survivors(tmp_path))
        os.kill(stack.pid("perception"), signal.SIGKILL)
        with pytest.raises(EdgeVlaError, match="perception process was killed"):
            stack.wait(120)
        assert eventually(lambda: not survivors(tmp_path))
    assert "control halt" in events(tmp_path)
    assert not [each for each in segments if each.exists()]


@pytest.mark.slow
def test_a_machine_with_part_of_the_stack_announces_a_death_to_the_others(tmp_path):
    with (
        ToyStack(tmp_path, nodes="perception", use_respawn=True) as stack,
        private_context() as context,
    ):
        node, beats = Node("other_machine", context=context), set()
        listen_to_heartbeats(node, lambda beat: beats.add((beat.node, beat.state)))
        with spinning(node):
            assert eventually(lambda: ("lifecycle_manager_perception", "active") in beats)
            os.kill(stack.pid("perception"), signal.SIGKILL)
            assert eventually(lambda: ("perception", "finalized") in beats)
            assert eventually(lambda: events(tmp_path).count("perception start") == 2)


@pytest.mark.slow
def test_a_dead_node_and_a_hung_one_are_respawned_and_reactivated(tmp_path):
    file = parameters(tmp_path, lifecycle_manager={"heartbeat_timeout_s": 4})
    with ToyStack(tmp_path, nodes="control", use_respawn=True, params_file=file) as stack:
        for number in (signal.SIGSTOP, signal.SIGKILL):
            starts = events(tmp_path).count("control start")
            os.kill(stack.pid("control"), number)
            assert eventually(lambda seen=starts: events(tmp_path).count("control start") > seen)
            assert eventually(lambda: stack.status.state is StackState.READY)
        stack.check()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.slow
def test_nothing_outlives_the_runner(tmp_path, number):
    script = (
        "import pathlib, signal, sys\n"
        "sys.path.append(sys.argv[2])\n"
        "import toy_stack\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
        "with toy_stack.ToyStack(pathlib.Path(sys.argv[1]), nodes='control') as stack:\n"
        "    print('ready', flush=True)\n"
        "    stack.wait(300)\n"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path, Path(__file__).parent], stdout=subprocess.PIPE
    ) as runner:
        assert runner.stdout.readline() == b"ready\n"
        assert survivors(tmp_path)
        runner.send_signal(number)
        runner.wait(120)
    if number == signal.SIGKILL:
        assert eventually(lambda: not survivors(tmp_path))
    assert events(tmp_path)[-1] == "control halt"
