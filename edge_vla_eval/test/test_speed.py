import json
import os
import re
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.resources import files

import numpy as np
import pytest

pytest.importorskip("edge_vla_eval.studies.speed.measurement")

from edge_vla_eval.studies.speed import component_timing, measurement, synthetic_scenes
from edge_vla_eval.studies.speed.report import (
    BaselineFigures,
    Duration,
    NodeFigures,
    SpeedReport,
    StackFigures,
    format_report,
)
from edge_vla_reasoning.grounding.recogniser import Matches
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_tools.cli.main import main

QWEN = "qwen2.5-vl-3b-vllm"


class Pointing(BaseHTTPRequestHandler):
    """A model server that reads "put X on Y", and finds the usual scene's block and triangle."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        content = request["messages"][-1]["content"]
        if isinstance(content, str):
            what, where = re.search(r"(the .*?) (on .*)", content).groups()
            text = json.dumps({"steps": [{"do": "put", "what": what, "where": where}]})
        elif "Description:" not in content[-1]["text"]:  # A question about a quality.
            text = json.dumps({"looks": "as described", "true": "yes"})
        else:
            is_card = "green" in content[-1]["text"].split("Description:")[1]
            text = json.dumps({"point_2d": synthetic_scenes.USUAL.figures()[is_card].center_px})
        usage = {"prompt_tokens": 700, "completion_tokens": 31}
        body = json.dumps({"choices": [{"message": {"content": text}}], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with HTTPServer(("127.0.0.1", 0), Pointing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.fixture
def speed(monkeypatch, tmp_path, capfd):
    """The command on a machine with no Gazebo, with few repeats."""
    monkeypatch.delenv("EDGE_VLA_SIM_PREFIX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("OMP_WAIT_POLICY", "PASSIVE")
    monkeypatch.setattr(component_timing, "_REPEATS", 1)
    # Without SigLIP2, the look-alike check would send further requests, which `Pointing` lacks.
    monkeypatch.setattr(
        "edge_vla_reasoning.backends.generative.reasoner.GenerativeReasoner._check_names",
        lambda _self, _cancel, _blind, _wanted, chosen, _among: Matches(list(chosen)),
    )
    monkeypatch.setattr(component_timing, "CROWDED", synthetic_scenes.SyntheticScene(sets=2))

    def run(*words):
        status = main(["speed", "--model", QWEN, "--out", str(tmp_path / "out"), *words])
        return status, capfd.readouterr().out

    return run


def test_with_no_gazebo_a_served_model_is_timed_and_its_tokens_counted(speed, endpoint, tmp_path):
    status, printed = speed("--endpoint", endpoint, "--json")
    assert status == 0
    stored = (tmp_path / "out" / measurement.REPORT_FILE).read_text()
    assert json.loads(printed) == json.loads(stored)
    report = SpeedReport.model_validate_json(stored)
    assert set(report.skipped) == {"stack", "baseline"}
    assert "Gazebo" in report.skipped["stack"]
    assert report.reasoning.correct == report.reasoning.instructions
    # One request reads the words, two point in the whole image, and one checks a quality in a crop.
    tokens = {"requests": 4, "image": 2 * 23 * 17 + 8 * 8, "prompt": 4 * 700, "reply": 4 * 31}
    assert report.reasoning.tokens.model_dump() == tokens

    report.reasoning.seen_scene = Duration(wall_s=0.2, cpu_s=0.1)
    report.baseline = BaselineFigures(
        duration=Duration(wall_s=1.5, cpu_s=3), device="cpu", threads=2, our_precision="float32"
    )
    node = NodeFigures(idle_cpu_percent=2.1, peak_memory_mb=700)
    report.stack = StackFigures(
        startup_s=9, observe_s=0.2, goal_outcome="done", nodes={"one": node, "other": node}
    )
    for figure in ("7.5 times as long (CPU 30.0)", "4.2% of a core", "1.40 GB"):
        assert figure in format_report(report)


def test_a_server_that_is_down_fails_the_run_but_keeps_perceptions_figures(speed):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed_port.getsockname()[1]}/v1"
        status, printed = speed("--endpoint", endpoint)
    assert status == 1
    assert "Perception, new scene of 5" in printed
    assert endpoint in printed.partition("Skipped: reasoning")[2]


def test_a_folder_that_cannot_be_written_is_found_before_measuring(speed, tmp_path):
    (tmp_path / "out").write_text("mine")
    assert speed() == (2, "")
    assert (tmp_path / "out").read_text() == "mine"


def test_the_synthetic_scenes_differ_as_claimed_and_share_no_picture():
    scenes = [
        each.scene()
        for each in (
            synthetic_scenes.USUAL,
            synthetic_scenes.CROWDED,
            synthetic_scenes.HIGH_RESOLUTION,
        )
    ]
    assert [len(each.entities) for each in scenes] == [5, 50, 5]
    assert scenes[2].image.size == 4 * scenes[0].image.size
    assert sum(each.is_flat for each in scenes[1].entities) == 40
    assert len({each.picture.tobytes() for scene in scenes for each in scene.entities}) == 60


def test_the_new_phrases_are_still_new_once_parsed():
    """The parser takes colours and words such as "drawing" out of a name."""
    names = [
        described.name
        for pair in component_timing.PHRASES
        for command in load_interpreter().interpret("put the {} on the {}".format(*pair)).commands
        for described in (command.readings[0].object, command.readings[0].target)
    ]
    with np.load(files("edge_vla_reasoning.backends.embedded") / "vocabulary.npz") as shipped:
        new = set(names) - set(shipped["names"])
    assert len(new) == 2 * len(component_timing.PHRASES)


def test_usage_counts_a_childs_work_and_memory_that_it_has_freed():
    pytest.importorskip("rclpy")
    from edge_vla_eval.studies.speed.stack_timing import parent_of, process_tree, usage_of

    work = (
        "import time\nlen(b'x' * 80_000_000)\nwhile time.process_time() < 0.2: pass\n"
        "print(flush=True)\ninput()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-S", "-c", work], **pipes) as child:
        child.stdout.readline()
        assert parent_of(child.pid) == os.getpid()
        assert child.pid in process_tree(os.getpid())
        usage = usage_of([child.pid])
        child.communicate(b"\n")
    assert usage.cpu_s >= 0.17
    assert 80 < usage.peak_memory_mb < 130
