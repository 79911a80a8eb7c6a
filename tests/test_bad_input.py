"""Bad input gets one line with its cause, exit status 2, and no traceback."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from simulated_cell import edge_vla

from edge_vla_bringup.domain import private_domain
from edge_vla_tools.cli.main import main

FILES = {
    "shape.yaml": "format: 1\nobjects: [{name: a, shape: cone, size: [1, 1, 1], at: [0.5, 0]}]",
    "typo.yaml": "control: {ros__parameters: {speed_scael: 0.5}}",
    "fast.yaml": "control: {ros__parameters: {speed_scale: 5}}",
    "text.png": "no picture",
}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["demo", " "], "instruction is empty"),
        (["do", ""], "instruction is empty"),
        (["do", "go " * 1000], "limit"),
        (["demo", "--scene", "missing.yaml"], "missing.yaml"),
        (["demo", "--scene", "shape.yaml"], "objects[0].shape"),
        (["demo", "--out", "text.png/out"], "--out"),
        (["demo", "--model", "nonesuch"], "nonesuch"),
        (["demo", "--robot", "nonesuch"], "nonesuch"),
        (["up", "--params", "typo.yaml"], "did you mean 'speed_scale'"),
        (["up", "--params", "fast.yaml"], "speed_scale"),
        (["up", "--params", "missing.yaml"], "missing.yaml"),
        (["do", "go", "--namespace", "a b"], "namespace"),
        (["ground", "--rgb", "text.png", "--depth", "d.png", "--camera", "c.yaml", "go"], "JPEG"),
        (["ground", "--rgb", "text.png", "go"], "--depth, --camera"),
        (["ground", "--record", "last", "--rgb", "text.png"], "either"),
        (["ground", "--record", "last", "--records", "."], "no record"),
        (["explain", "--records", "text.png"], "Not a directory"),
    ],
)
def test_names_the_cause(tmp_path, monkeypatch, capfd, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    assert main(arguments) == 2
    output, errors = capfd.readouterr()
    assert output == ""
    assert [cause in line for line in errors.splitlines() if line.startswith("edge-vla:")] == [True]


def test_no_running_stack():
    commands = [("do", "--json", "point at the cube"), ("stop",)]
    with private_domain(), ThreadPoolExecutor() as threads:
        do, stop = threads.map(lambda words: edge_vla(*words), commands)
    assert (do.returncode, stop.returncode) == (2, 2)
    assert "edge-vla up" in json.loads(do.stdout)["message"]
    assert "NOT ACKNOWLEDGED" in stop.stderr
    assert "Traceback" not in do.stderr + stop.stderr
