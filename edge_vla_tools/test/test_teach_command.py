"""``edge-vla teach`` without a stack. No model is loaded."""

import json

import pytest
from PIL import Image

pytest.importorskip("rclpy")

from edge_vla_agent.client import NoStackError
from edge_vla_common.errors import InputError
from edge_vla_tools.cli import teaching
from edge_vla_tools.cli.main import main


@pytest.fixture
def teach(tmp_path, monkeypatch, capsys):
    def connect(*_):
        raise InputError("No stack.") from NoStackError.__new__(NoStackError)

    monkeypatch.setattr(teaching, "connect", connect)
    monkeypatch.setenv("EDGE_VLA_STATE", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    for colour in ("red", "blue"):
        image = Image.new("RGBA", (200, 200))
        image.paste(colour, (50, 50, 150, 120))
        image.save(f"{colour}.png")
    (tmp_path / "notes.jpg").write_text("words")
    return lambda *arguments: (main(["teach", *arguments]), "".join(capsys.readouterr()))


def test_teaching_adding_replacing_and_forgetting(teach):
    for arguments, pictures in [
        (["spacer", "red.png"], [1]),
        (["the spacer", "blue.png"], [2]),
        (["spacer", "blue.png", "--replace"], [1]),
        ([], [1]),
        (["spacers", "--forget"], []),
    ]:
        status, output = teach(*arguments, "--json")
        things = json.loads(output.splitlines()[0])["things"]
        assert (status, [each["pictures"] for each in things]) == (0, pictures)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["spacer"], "one or more photographs"),
        (["spacer", "red.png", "missing.jpg"], "missing.jpg"),
        (["spacer", "notes.jpg"], "Cannot read notes.jpg as PNG"),
        (["cube", "red.png"], "cube"),
        (["--forget"], "takes a name"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(teach, arguments, cause):
    status, output = teach(*arguments)
    assert (status, cause in output) == (2, True)
    assert "Taught things: none" in teach()[1]
