"""What the launcher refuses, and what it leaves out, before it downloads anything."""

import json
import os
import shutil
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_launcher import main
from edge_vla_launcher.runtime import Runtime
from edge_vla_tools.cli.host import Host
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
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    usage = shutil.disk_usage(tmp_path)._replace(free=50e9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(Host, "detect", lambda: Host("Linux", "x86_64", (2, 35), None))
    monkeypatch.setattr(Runtime, "install", fail)
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    Path("a.yaml").write_text("format: 1\n")
    os.mkfifo("pipe")
    return run


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["demo", " "], "instruction is empty"),
        (["do", ""], "instruction is empty"),
        (["do", "--audio", "order.wav"], "order.wav"),
        (["demo", "--scene", "nonesuch"], "showcase"),
        (["demo", "--scene", "x" * 5000], "no scene"),
        (["demo", "--model", "qwen"], "embedded"),
        (["up", "--robot", "ur6"], "ur5"),
        (["up", "--params", "ur", "--params", "b.yaml"], "b.yaml"),
        (["bench", "mine/", "--out", "out"], "mine/"),
        ([*GROUND, "--rgb", "b.png", "go"], "b.png"),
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
    status, output, errors = launch(*words)
    assert (status, output, errors.splitlines()[1:]) == (1, "", ["edge-vla: The download failed."])


@pytest.mark.parametrize(
    ("words", "download", "disk"),
    [(["demo"], "3.8", "11"), ([*GROUND, "go"], "3.0", "7"), (["do", "go"], "1.3", "6")],
)
def test_the_whole_download_of_a_command_is_announced(launch, words, download, disk):
    announcement = launch(*words)[2].splitlines()[0]
    assert f"about {download} GB to download" in announcement
    assert f"{disk} GB on disk" in announcement


def test_too_little_disk_is_found_before_any_download(launch, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10e9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    status, _, errors = launch("demo")
    (line,) = errors.splitlines()
    assert (status, "10.0 GB is free" in line, "EDGE_VLA_HOME" in line) == (2, True, True)


def test_the_launcher_knows_every_command_package_of_the_workspace():
    installed = {each.value for each in entry_points(group="edge_vla.commands")}
    assert set(main.COMMAND_PACKAGES) == installed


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
        ("test", True, True),
        ("test --quick", False, False),
        ("do go", False, False),
        ("do --audio order.wav", False, False),
        ("chat --listen", False, False),
        ("model pull whisper-base", False, False),
        ("model list", False, False),
        ("memory status", False, False),
        ("memory ask what?", False, True),
        ("memory bench-search", False, False),
        ("memory bench-recall --out out", True, True),
        ("bench --out out", True, True),
        ("speed", True, True),
        ("policy serve", False, True),
        ("judges record --out out", True, True),
        ("judges score folder", False, False),
    ],
)
def test_only_what_a_command_uses_is_fetched(line, gazebo, model):
    parser = build_parser([*main.COMMAND_PACKAGES, "edge_vla_launcher.commands"])
    arguments = parser.parse_args(line.split())
    assert arguments.needs(arguments)[:2] == (gazebo, model)
    assert ("speech" in arguments.needs(arguments).extras) == (
        line == "test" or any(word in line for word in ("--audio", "--listen", "whisper"))
    )
