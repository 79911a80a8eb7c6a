"""The suite `unseen` is possible, and nothing that is tuned or tested knows its content.

A failure names places only. pytest would print the arguments of a call inside an ``assert``.
"""

import re
from pathlib import Path

from edge_vla_description.profile import load_robot_profile
from edge_vla_sim.worlds.feasibility import why_impossible
from edge_vla_sim.worlds.scene_file import built_in_scenes, load_scene, load_suite
from edge_vla_sim.worlds.world_setup import WorldSetup

ROOT = Path(__file__).parents[1]
SCENES = load_suite("unseen")
THINGS = [thing for scene in SCENES for thing in scene.things.values()]
# The model's list of everyday names is no knowledge of any task.
EXEMPT = re.compile(r"scenes/unseen/|/vocabulary\.txt$")


def files_of(*folders):
    paths = (path for folder in folders for path in ROOT.glob(f"{folder}/**/*"))
    return {
        str(path.relative_to(ROOT)): path.read_text(encoding="utf-8").casefold()
        for path in paths
        if path.suffix in (".py", ".yaml", ".txt") and not EXEMPT.search(str(path))
    }


def mentions(words, files):
    """Each place that has one of the words, as FILE:LINE."""
    pattern = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, words))})s?(?!\w|\.\d)")
    return [
        f"{name}:{number}"
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), start=1)
        if pattern.search(line)
    ]


def test_a_mention_is_told_by_its_place_alone():
    assert mentions({"owl", "7"}, {"a.py": "bowl\ntwo owls\n0.7\n7"}) == ["a.py:2", "a.py:4"]


def test_every_task_is_possible():
    gripper = load_robot_profile("ur5").gripper
    count = sum(len(scene.tasks) for scene in SCENES)
    impossible = [
        f"scene {index} task {number}"
        for index, scene in enumerate(SCENES, start=1)
        for number, task in enumerate(scene.tasks, start=1)
        if why_impossible(WorldSetup(scene=scene), task, gripper)
    ]
    assert count >= 44
    assert not impossible


def test_its_pictures_texts_and_fonts_are_in_no_other_scene():
    def looks(things):
        printed = {each for thing in things for each in (thing.emoji, thing.logo, thing.text)}
        return (printed | {thing.font for thing in things if thing.text}) - {None}

    own = looks(THINGS)
    scenes = [name for name in built_in_scenes() if own & looks(load_scene(name).things.values())]
    assert not scenes


def test_its_names_appear_nowhere_else():
    words = {word for thing in THINGS for word in thing.name.casefold().split()}
    names = {word for word in words if word.isalpha() and len(word) > 3}
    places = mentions(names, files_of("edge_vla_*", "tests", "models"))
    assert not places


def test_its_numbers_are_unknown_to_reasoning():
    texts = [thing.name for thing in THINGS]
    texts += [task.instruction for scene in SCENES for task in scene.tasks]
    numbers = set(re.findall(r"\d+", " ".join(texts)))
    places = mentions(numbers, files_of("edge_vla_reasoning", "edge_vla_sim/*/scenes"))
    assert not places
