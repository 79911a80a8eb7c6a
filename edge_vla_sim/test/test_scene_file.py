import re

import numpy as np
import pytest
from PIL import Image

from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_sim.assets.art.pictures import TEXT_FONTS, font_path
from edge_vla_sim.assets.art.textures import draw_face
from edge_vla_sim.gazebo.models import thing_model
from edge_vla_sim.gazebo.sdf import document
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import Card
from edge_vla_sim.worlds.scene_file import (
    built_in_scenes,
    find_built_in_task,
    load_scene,
    load_suite,
)
from edge_vla_sim.worlds.tasks import GoalRelation
from edge_vla_sim.worlds.world_setup import WorldSetup

CUBE = "shape: box, size: [0.04, 0.04, 0.04]"
BIN = "{name: bin, shape: bin, size: [0.18, 0.18, 0.05], at: [0.62, 0.26]}"
HOLD = "tasks: [{instruction: go, goals: [{%s, relation: held}]}]"
THINGS = (
    f"cards: [{{name: c, text: x, at: [0.4, 0]}}]\nobjects: [{{name: a, {CUBE}, at: [0.6, 0]}}]\n"
)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_VLA_HOME", str(tmp_path))

    def load_text(text):
        path = tmp_path / "mine.yaml"
        path.write_text(text if text.startswith("format") else f"format: 1\n{text}")
        return load_scene(path)

    return load_text


def test_values_stay_as_they_were_typed(load):
    scene = load(
        "cards: [{name: 7, text: 007, at: [0.4, 0]}, {name: no, text: 1.50, at: [0.4, 0.2]}]\n"
        f"objects: [{{name: a, {CUBE}, at: [6e-1, 0]}}]\n"
        "tasks: [{instruction: go, ordered: yes, goals: [{object: a, relation: on, target: 7}]}]"
    )
    assert [(card.name, card.text) for card in scene.cards] == [("7", "007"), ("no", "1.50")]
    assert scene.tasks[0].goals[0].relation is GoalRelation.ON
    assert scene.tasks[0].ordered
    assert scene.task_for(" Go. ") is scene.tasks[0]


def test_objects_stack_in_any_order_and_stand_in_bins(load):
    scene = load(
        f"objects:\n- {{name: top, {CUBE}, on_top_of: base}}\n"
        f"- {{name: base, {CUBE}, at: [0.4, 0]}}\n"
        f"- {{name: inside, {CUBE}, at: [0.6, 0.26]}}\n- {BIN}"
    )
    bodies = lay_out(scene)
    assert bodies["top"].center_m == pytest.approx([0.4, 0, 0.06])
    assert bodies["inside"].bottom_z_m == pytest.approx(0.005)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("format: 2", "reads format 1"),
        ("card: []", "did you mean 'cards'"),
        ("cards: [", "Bad YAML"),
        ("cards: [{name: c, at: [0.4, 0]}]", "an image, a text or a color"),
        ("cards: [{name: c, image: gone.png, at: [0.4, 0]}]", "gone.png: No such file"),
        ("cards: [{name: c, image: mine.yaml, at: [0.4, 0]}]", "not a picture"),
        ("cards: [{name: c, text: x, at: [0.9, 0]}]", "'c' is off the table"),
        ("cards: [{name: c, text: x, at: [1e300, 0]}]", "'c' is off the table"),
        ("cards: [{name: c, text: x, at: [.nan, 0]}]", "cards[0].at[0]"),
        ("cards: [{name: c, text: x, at: [0.4, 0]}, {name: c, text: y, at: [0.6, 0]}]", "two"),
        ("cards: [{name: c, text: x, at: [0.4, 0]}, {name: d, text: y, at: [0.45, 0]}]", "overlap"),
        (f"objects: [{{name: a, {CUBE}, at: [0.53, 0.26]}}, {BIN}]", "overlap"),
        (f"objects: [{{name: a, {CUBE}}}]", "a place"),
        (f"objects: [{{name: a, {CUBE}, on_top_of: a}}]", "never reaches the table"),
        (f"objects: [{{name: a, {CUBE}, at: [0.4, 0], on_top_of: bin}}, {BIN}]", "not over"),
        ("objects: [{name: a, shape: sphere, size: [0.1, 0.1, 0.2], at: [0.4, 0]}]", "equal"),
        ("objects: [{name: a, shape: box, size: [40, 40, 40], at: [0.4, 0]}]", "size[0]"),
        (THINGS + HOLD % "object: [a], count: 2", "list at least that many"),
        (THINGS + HOLD % "object: [a, a], count: 1", "each only once"),
        (THINGS + HOLD % "object: [a, b], count: 1", "nothing is named 'b'"),
        (f"objects: [{{name: a, {CUBE}, at: [0.4, 0], scale: 2}}]", "is not a mesh"),
        ("objects: [{name: a, at: [0.4, 0]}]", "a 'shape' and a 'size', or a 'mesh'"),
        (THINGS + "tasks: [{instruction: go, goals: [], may_move: [b]}]", "nothing is named 'b'"),
        (THINGS + "tasks: [{instruction: go, goals: [{object: a, relation: on}]}]", "a target"),
        (THINGS + "tasks: [{instruction: go, goals: [{object: c, relation: held}]}]", "the card"),
        (
            THINGS + "tasks: [{instruction: go, goals: [{object: a, relation: in, target: c}]}]",
            "Make it a bin",
        ),
    ],
)
def test_a_bad_scene_names_its_fault(load, text, expected):
    with pytest.raises(InputError, match=re.escape(expected)):
        load(text)


@pytest.mark.parametrize(
    ("mode", "value", "suffix", "expected"),
    [
        ("L", 90, "png", (90, 90, 90)),
        ("I;16", 90 * 257, "png", (90, 90, 90)),
        ("RGBA", (200, 0, 0, 0), "png", (255, 255, 255)),
        ("RGB", (200, 30, 30), "jpg", (200, 30, 30)),
        ("CMYK", (255, 0, 0, 0), "jpg", (0, 255, 255)),
    ],
)
def test_any_kind_of_picture_is_printed(load, tmp_path, mode, value, suffix, expected):
    Image.new(mode, (40, 20), value).save(tmp_path / f"a b.{suffix}")
    (card,) = load(f"cards: [{{name: c, image: a b.{suffix}, at: [0.4, 0]}}]").cards
    assert np.abs(np.asarray(draw_face(card, (64, 64)), int) - expected).max() <= 3


def test_long_text_stays_inside_the_card():
    try:
        font_path(TEXT_FONTS["sans-bold"])
    except ConfigurationError as error:
        pytest.skip(error.message)
    card = Card(name="c", at=(0.4, 0), text="several quite long words on one small card")
    left, top, right, bottom = draw_face(card, (256, 256)).point(lambda v: 255 - v).getbbox()
    assert min(left, top, 256 - right, 256 - bottom) > 10
    assert bottom - top > 100


def test_names_never_reach_gazebo(load):
    scene = load(f"objects: [{{name: '</model> a::b &', {CUBE}, at: [0.4, 0]}}]")
    (body,) = lay_out(scene).values()
    assert "a::b" not in document(thing_model("thing_0_0", body))


def test_rt2_sim24_has_its_tasks_and_a_spare_card_in_every_scene():
    scenes = load_suite("rt2-sim24")
    categories = [task.category for scene in scenes for task in scene.tasks]
    assert [categories.count(each) for each in ("Symbol", "Reasoning", "Person")] == [9, 9, 6]
    for scene in scenes:
        targets = {goal.target for task in scene.tasks for goal in task.goals}
        assert {card.name for card in scene.cards} > targets
        assert all(abs(card.yaw_deg) <= 25 for card in scene.cards)


def test_each_built_in_instruction_finds_its_own_scene():
    for name in built_in_scenes():
        assert find_built_in_task(load_scene(name).tasks[-1].instruction.upper())[0].name == name
    assert find_built_in_task("juggle") is None


def test_a_folder_is_a_suite(load, tmp_path):
    with pytest.raises(InputError, match=r"no \.yaml scene"):
        load_suite(tmp_path)
    load(THINGS)
    assert [scene.name for scene in load_suite(tmp_path)] == ["mine"]


def test_a_task_is_found_however_its_accents_were_saved(tmp_path):
    path = tmp_path / "scene.yaml"
    path.write_text('format: 1\ntasks: [{instruction: "find the cafe\\u0301", goals: []}]')
    assert load_scene(path).task_for("Find the caf\xe9.")


def test_a_scene_can_drop_objects_and_ask_for_the_oblique_camera_and_noise(tmp_path):
    cube = "shape: box, size: [0.04, 0.04, 0.04], at: [0.5, 0]"
    text = "format: 1\ncamera: {view: oblique}\ndepth_noise: true\nobjects:\n"
    text += f"  - {{name: a, {cube}}}\n  - {{name: b, {cube}, drop_from_m: HEIGHT}}\n"
    (path := tmp_path / "pile.yaml").write_text(text.replace("HEIGHT", "0.05"))
    setup = WorldSetup(scene=load_scene(path))
    assert lay_out(setup.scene)["b"].bottom_z_m == pytest.approx(0.05)
    assert setup.camera.optical_to_base[:3, 3] == pytest.approx((1.207, 0, 0.707))
    assert setup.depth_noise_seed is not None
    path.write_text(text.replace("HEIGHT", "0.02"))
    with pytest.raises(InputError, match="overlap"):
        load_scene(path)
