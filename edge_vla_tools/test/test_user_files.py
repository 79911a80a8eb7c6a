"""Every kind of file that users write reads the same however it was saved, and has its limits."""

import json
import re
import unicodedata

import pytest

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.profile import load_robot_profile
from edge_vla_perception.cameras.calibration_files import read_calibration
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative.reply import parse_detections
from edge_vla_reasoning.backends.profile import PROFILE_FOLDER, load_model_profile
from edge_vla_sim.worlds.scene_file import load_scene, load_suite
from edge_vla_tools.stack import NODE_PARAMETERS

SCENE = """\
format: 1
objects:
  - {name: café box, shape: box, size: [0.05, 0.07, 0.06], at: [0.45, -0.15]}
tasks:
  - instruction: lift it
    goals: []
    may_move: [café box]
"""
CAMERA = """\
image_width: 640
camera_matrix:
  data: [600.5, 0, 320, 0, 601, 240, 0, 0, 1]
distortion_coefficients: {data: [-0.2, 0.05, 0, 0, 0]}
"""
PARAMETERS = """\
control:
  ros__parameters:
    speed_scale: 0.5
agent: {ros__parameters: {records: {folder: /data/café}}}
"""
ROBOT = "format: 1\narm: ur5\ngripper: parallel\nhome_rad:\n  [0.8, -1.5, 1.3, -1.3, -1.57, 0.0]\n"
# For each kind of file: valid content, and a reader whose results can be compared.
KINDS = {
    "scene": (SCENE, load_scene),
    "camera": (CAMERA, lambda path: read_calibration(path, 640, 480)),
    "model": ((PROFILE_FOLDER / "qwen2.5-vl-3b-vllm.yaml").read_text(), load_model_profile),
    "robot": (ROBOT, lambda path: load_robot_profile(path).joints),
    "parameters": (
        PARAMETERS,
        lambda path: validate_parameters(StackOptions(params_file=path), NODE_PARAMETERS),
    ),
}
HARMLESS = {
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "untidy": lambda text: ("---\n" + text.replace("\n", "  \n \n") + "---").encode(),
}
HARMFUL = {
    r"line \d+: found character '\\t'": lambda text: text.replace("\n  ", "\n\t", 1),
    "line 1: found character '`'": lambda text: f"```yaml\n{text}```\n",
    "is given twice": lambda text: text + re.search(r"^\w+:", text, re.MULTILINE)[0] + " 2\n",
    "one YAML document": lambda text: "",
}


@pytest.mark.parametrize("kind", KINDS)
def test_line_endings_a_bom_and_stray_spaces_make_no_difference(tmp_path, kind):
    text, read = KINDS[kind]
    path = tmp_path / "Zoë's files (2)" / "mine.YAML"
    path.parent.mkdir()
    path.write_text(text, encoding="utf-8")
    expected = read(path)
    for name, save in HARMLESS.items():
        path.write_bytes(save(text))
        assert read(path) == expected, name


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("kind", KINDS)
def test_another_encoding_is_refused_with_the_advice_to_use_utf8(tmp_path, kind, encoding):
    text, read = KINDS[kind]
    (tmp_path / "mine.yaml").write_text(f"# Café\n{text}", encoding=encoding)
    with pytest.raises((EdgeVlaError, RobotProfileError), match=r"mine\.yaml.*save it as UTF-8"):
        read(tmp_path / "mine.yaml")


@pytest.mark.parametrize("cause", HARMFUL)
@pytest.mark.parametrize("kind", KINDS)
def test_a_yaml_mistake_is_named_with_its_file(tmp_path, kind, cause):
    text, read = KINDS[kind]
    (tmp_path / "mine.yaml").write_text(HARMFUL[cause](text), encoding="utf-8")
    with pytest.raises((EdgeVlaError, RobotProfileError), match=rf"mine\.yaml.*{cause}"):
        read(tmp_path / "mine.yaml")


@pytest.mark.parametrize("name", [unicodedata.normalize("NFD", "café box"), "café\xa0box"])
def test_names_that_look_the_same_are_the_same(tmp_path, name):
    (tmp_path / "mine.YAML").write_text(SCENE.replace("café box", name, 1), encoding="utf-8")
    (scene,) = load_suite(tmp_path)
    assert set(scene.things) == scene.tasks[0].movable == {"café box"}


def test_the_limit_of_an_instruction():
    check_instruction("é" * 1000)
    with pytest.raises(InputError, match="limit is 1000"):
        check_instruction("é" * 1001)


def test_the_limits_of_a_reply():
    step = {"point_2d": [1, 2]}
    assert len(parse_detections(json.dumps([step] * 50).ljust(20_000))) == 50
    with pytest.raises(UnusableReplyError, match="over 50 things"):
        parse_detections(json.dumps([step] * 51))
    with pytest.raises(UnusableReplyError, match="over 20000 characters"):
        parse_detections(json.dumps(step).ljust(20_001))


def test_the_limit_of_a_scene(tmp_path):
    cards = [{"name": f"c{number}", "text": "1", "at": [0.5, 0]} for number in range(101)]
    (tmp_path / "mine.yaml").write_text(json.dumps({"format": 1, "cards": cards}))
    with pytest.raises(InputError, match="at most 100"):
        load_scene(tmp_path / "mine.yaml")
