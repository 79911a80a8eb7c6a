"""What the launcher refuses, and what it leaves out, before it downloads anything."""

import json
import os
from pathlib import Path

import pytest

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_launcher import main
from edge_vla_launcher.host import Host
from edge_vla_launcher.runtime import Runtime
from edge_vla_tools.cli.main import build_parser

WORKSPACE = Path(__file__).resolve().parents[2]
GROUND = ["ground", "--rgb", "a.png", "--depth", "a.png", "--camera", "a.yaml"]


@pytest.fixture
def launch(tmp_path, monkeypatch, capsys):
    """The launcher on a fresh machine, where every download fails."""

    def fail(*_):
        raise EdgeVlaError(ErrorCode.NOT_READY, "The download failed.")

    def run(*words):
        return main.launch(WORKSPACE, words), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGE_VLA_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("ROS_DISTRO", raising=False)
    monkeypatch.setattr(main, "_ENDING_SIGNALS", ())
    monkeypatch.setattr(Host, "detect", lambda: Host("Linux", "x86_64", (2, 35), None))
    monkeypatch.setattr(Runtime, "provide", fail)
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    Path("a.yaml").write_text("format: 1\n", encoding="utf-16")
    os.mkfifo("pipe")
    return run


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["demo", " "], "instruction is empty"),
        (["do", ""], "instruction is empty"),
        (["demo", "--scene", "nonesuch"], "showcase"),
        (["demo", "--scene", "a.png"], "not a text file"),
        (["demo", "--scene", "x" * 5000], "no scene"),
        (["demo", "--model", "qwen"], "embedded"),
        (["up", "--robot", "."], "directory"),
        (["up", "--params", "ur", "--params", "b.yaml"], "b.yaml"),
        (["bench", "mine/", "--out", "out"], "mine/"),
        ([*GROUND, "--rgb", "a.yaml", "go"], "not a PNG or JPEG"),
        ([*GROUND, "--camera", "b.yaml", "go"], "b.yaml"),
    ],
)
def test_bad_input_costs_no_download(launch, words, cause):
    status, output, errors = launch(*words)
    (line,) = errors.splitlines()
    assert (status, output, cause in line) == (2, "", True)


@pytest.mark.parametrize(
    "words",
    [
        ["demo"],
        ["demo", "go", "--scene", "numbers", "--model", "embedded", "--robot", "ur5"],
        ["up", "--scene", "a.yaml", "--params", "realsense", "--params", "pipe"],
        ["bench", "unseen", "--out", "out"],
        [*GROUND, "", "go"],
    ],
)
def test_good_input_goes_on_to_the_download(launch, words):
    assert launch(*words) == (1, "", "edge-vla: The download failed.\n")


def test_a_failed_set_up_gives_each_instruction_its_json(launch):
    status, output, _ = launch(*GROUND, "--json", "one", "two")
    results = [json.loads(line) for line in output.splitlines()]
    assert status == 1
    assert [(each["instruction"], each["outcome"], each["code"]) for each in results] == [
        ("one", "failed", "NOT_READY"),
        ("two", "failed", "NOT_READY"),
    ]


@pytest.mark.parametrize(
    ("line", "gazebo", "model"),
    [
        ("up", True, True),
        ("up --no-sim", False, True),
        ("up --nodes control", True, False),
        ("up --nodes perception,reasoning", False, True),
        ("test lint", False, False),
        ("model list", False, False),
    ],
)
def test_only_what_a_command_uses_is_fetched(line, gazebo, model):
    assert main.needs_of(build_parser().parse_args(line.split())) == (gazebo, model)
