"""A shelf on the table and a tote beside it, in the layout and before the judge."""

import pytest

from edge_vla_common.errors import InputError
from edge_vla_description.profile import load_robot_profile
from edge_vla_sim.worlds.conditions import draw_setup
from edge_vla_sim.worlds.feasibility import why_impossible
from edge_vla_sim.worlds.layout import lay_out, stand
from edge_vla_sim.worlds.relations import holds
from edge_vla_sim.worlds.scene_file import load_scene, surfaces_file
from edge_vla_sim.worlds.world_setup import WorldSetup

SCENE = load_scene("shelving")
TOTE = "{name: tote, shape: bin, size: [0.2, 0.2, 0.1], at: [0.5, -0.3], z: -0.1, fixed: true}"
CUBE = "{name: cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.5, -0.3]}"


def test_the_tasks_are_possible_and_not_yet_done():
    gripper, bodies = load_robot_profile("ur5").gripper, lay_out(SCENE)
    assert bodies["blue cube"].bottom_z_m == pytest.approx(-0.08)
    assert surfaces_file("shelving") == str(SCENE.surfaces)
    for task in SCENE.tasks:
        assert why_impossible(WorldSetup(scene=SCENE), task, gripper) is None
        assert not any(holds(goal, bodies) for goal in task.goals)
    assert lay_out(draw_setup(SCENE, SCENE.tasks[0], "position", 0, gripper).setup.scene)


@pytest.mark.parametrize(("z_m", "is_met"), [(0.14, True), (0.0, False)])
def test_under_the_board_is_not_on_the_shelf(z_m, is_met):
    bodies = lay_out(SCENE) | {"can": stand(SCENE.things["can"], (0.67, 0.18), z_m)}
    assert holds(SCENE.tasks[0].goals[0], bodies) is is_met


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"objects: [{TOTE}]", "below the table's top and overlaps it"),
        (f"objects: [{TOTE.replace('true', 'false')}]", "make it 'fixed'"),
        (f"table: [-0.3, -0.15, 1, 0.6]\nobjects: [{CUBE}]", "with nothing under it"),
        ("table: [0.3, -0.15, 1, 0.6]", "away from the robot's base"),
    ],
)
def test_furniture_that_cannot_be_built_is_refused(tmp_path, text, problem):
    (path := tmp_path / "scene.yaml").write_text(f"format: 1\n{text}\n")
    with pytest.raises(InputError, match=problem):
        load_scene(path)
