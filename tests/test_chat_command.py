"""`edge-vla chat` as a process, against the four nodes with the embedded model and no physics."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip("rclpy")
pytest.importorskip("torch")
pytest.importorskip(installed_planner())

from mock_cell import CARD, CUBE, MockServer, Solid, mock_cell
from PIL import Image
from simulated_cell import EDGE_VLA, LIMIT_S, edge_vla, eventually

from edge_vla_reasoning.node import ReasoningNode
from edge_vla_tools.chat import listening
from edge_vla_tools.cli.main import main
from edge_vla_tools.signals import handling_stop_signals

PAGE = (Path(__file__).parents[1] / "docs" / "skills.md").read_text()
BLUE_CUBE = Solid((0.45, 0.0), look=(20, 40, 200))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as resources:
        patch.setenv("EDGE_VLA_STATE", str(tmp_path_factory.mktemp("state")))
        embedded = {ReasoningNode: {"model": "embedded", "endpoint": ""}}
        yield resources.enter_context(mock_cell(parameters=embedded))


@pytest.fixture
def cell(running):
    running.reset()
    running.world.solids = [CUBE, BLUE_CUBE, CARD]
    return running


def is_on_card(cell, solid):
    (moved,) = [each for each in cell.world.solids if each.look is solid.look]
    return moved.at == pytest.approx(CARD.at, abs=0.03)


def test_the_conversation_in_the_manual(cell, tmp_path):
    turns = re.findall(r"^    > (.+)\n    (\w+)", PAGE, re.MULTILINE)
    requests = "\n".join(request for request, _ in turns)
    run = edge_vla("chat", "--json", "--pictures", tmp_path, input=requests)
    told = [json.loads(line) for line in run.stdout.splitlines()]
    assert [(each["request"], each["outcome"]) for each in told] == turns, run.stdout + run.stderr
    assert run.returncode == 3  # One turn ended in a question.
    assert [each["calls"][0]["skill"] for each in told] == [
        *("answer", "answer", "execute_instruction", "execute_instruction", "answer"),
        *("ask_memory", "put_back", "robot_state"),
    ]
    assert "blue cube" in told[4]["message"]
    assert Image.open(told[5]["pictures"][0]).width > 1
    (blue,) = [each for each in cell.world.solids if each.look is BLUE_CUBE.look]
    assert blue.at == pytest.approx(BLUE_CUBE.at, abs=0.02)


def test_the_plan_in_the_manual_runs_once_an_unreachable_one_is_rejected(cell):
    plan = json.loads(re.search(r'^    (\{"calls".+)', PAGE, re.MULTILINE)[1])
    far = {"skill": "move_to_pose", "arguments": {"position_m": [1.4, 0.0, 0.2]}}

    def mended(asked):
        return (
            plan if "Call 2, move_to_pose" in asked.text and not cell.world.robot.commands else ""
        )

    with MockServer({"calls": [*plan["calls"], far]}, mended) as server:
        run = edge_vla("chat", "--endpoint", server.endpoint, input="put the red cube on the X\n")
    assert (run.returncode, run.stdout[:5]) == (0, "done:"), run.stdout + run.stderr
    assert is_on_card(cell, CUBE)


def test_ctrl_c_in_a_terminal_cancels_the_motion_and_the_chat_goes_on(cell):
    keyboard, terminal = pty.openpty()
    pipes = {"stdin": terminal, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*EDGE_VLA, "chat"], **pipes) as chat:
        try:
            cell.world.once_carrying = lambda: chat.send_signal(signal.SIGINT)
            os.write(
                keyboard, b"put the red cube on the X\nwhat are you holding?\n/nothing\n/quit\n"
            )
            lines = chat.communicate(timeout=LIMIT_S)[0].splitlines()
        finally:
            chat.kill()
            os.close(keyboard)
            os.close(terminal)
    assert [line.split(":")[0] for line in lines] == [
        *("cancelled (CANCELLED)", "answer", "refused (INVALID_INPUT)")
    ]
    assert "the hand holds" in lines[1]
    assert chat.returncode == 0
    assert eventually(lambda: not cell.arm.moving)
    assert cell.world.held


def test_a_recording_is_carried_out_unless_it_is_in_doubt(cell, tmp_path, capfd):
    speech = pytest.importorskip("synthetic_speech")
    order = speech.spoken("Put the red cube on the X.")

    def do(samples):
        recording = speech.write_audio(tmp_path / "order.m4a", samples, "aac", 44100, "stereo")
        status = main(["do", "--json", "--audio", str(recording)])
        output, errors = capfd.readouterr()
        result = json.loads(output)
        assert f'heard: "{result["heard"]["text"]}"' in errors
        return status, result["code"]

    first_loud = np.argmax(np.abs(order) > 0.5 * np.abs(order).max())
    assert do(order[first_loud:]) == (3, "NEEDS_CONFIRMATION")
    assert not cell.world.robot.commands
    assert do(order) == (0, "OK")
    assert is_on_card(cell, CUBE)


def test_a_spoken_stop_ends_a_spoken_order(cell, monkeypatch, capfd):
    """Synthesised audio replaces the microphone. The stop is held back until the arm carries."""
    speech = pytest.importorskip("synthetic_speech")
    order, stop = map(speech.spoken, ("Put the red cube on the X.", "Stop."))
    blocks = [order, speech.silence(4), stop, speech.silence(2)]
    monkeypatch.setattr(
        "edge_vla_tools.speech.audio.microphone", lambda: contextlib.nullcontext(blocks)
    )
    carrying, transcribed = threading.Event(), listening.transcribed
    cell.world.once_carrying = carrying.set

    def paced(*arguments):
        first, second = transcribed(*arguments)
        yield first
        carrying.wait(LIMIT_S)
        yield second

    monkeypatch.setattr(listening, "transcribed", paced)
    with open(os.devnull) as no_keyboard, handling_stop_signals():  # noqa: PTH123
        monkeypatch.setattr("sys.stdin", no_keyboard)
        assert main(["chat", "--listen", "--json"]) == 0
    told = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert [(each["calls"][0]["skill"], each["outcome"]) for each in told] == [
        ("execute_instruction", "cancelled"),
        ("stop", "done"),
    ]
    assert cell.world.held
