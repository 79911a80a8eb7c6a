"""The judge's relations for places, displacements, turns and rows, and the `kitting` suite."""

import pytest
from pydantic import ValidationError

from edge_vla_description.profile import load_robot_profile
from edge_vla_sim.worlds.feasibility import why_impossible
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.relations import holds
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_sim.worlds.tasks import Goal
from edge_vla_sim.worlds.world_setup import WorldSetup


def table(a):
    """Cubes b and c are 16 cm apart along y. ``a`` is the third's x, y and yaw, or its support."""
    first = {"on_top_of": a} if isinstance(a, str) else {"at": a[:2], "yaw_deg": sum(a[2:])}
    places = {"b": {"at": (0.5, -0.08)}, "c": {"at": (0.5, 0.08)}, "a": first}
    objects = [{"name": n, "shape": "box", "size": [0.04] * 3} | p for n, p in places.items()]
    return lay_out(SimScene(format=1, objects=objects))


START = table((0.4, 0.2, 170))
BETWEEN = {"relation": "between", "target": "b", "second_target": "c"}
LEFT_5_CM = {"relation": "moved_by", "area": (-0.01, -0.06, 0.01, -0.04)}
ROW = {"relation": "in_row", "object": ("a", "b", "c")}


@pytest.mark.parametrize(
    ("goal", "right", "wrong"),
    [
        (
            {"relation": "in_front_of", "target": "b"},
            [(0.56, -0.07)],
            [(0.44, -0.08), (0.51, -0.02)],
        ),
        ({"relation": "behind", "target": "b"}, [(0.44, -0.08)], [(0.56, -0.08), (0.4, -0.08)]),
        (BETWEEN, [(0.5, 0), (0.52, 0.03)], [(0.54, 0), (0.5, 0.13), "b"]),
        (
            {"relation": "within", "area": (0.45, -0.2, 0.6, 0)},
            [(0.59, -0.19)],
            [(0.61, -0.1), "b"],
        ),
        (LEFT_5_CM, [(0.405, 0.155)], [(0.4, 0.2), (0.4, 0.25), (0.42, 0.15), (0.4, 0.13)]),
        (
            {"relation": "turned_by", "turn_deg": 90},
            [(0.41, 0.2, -104)],
            [(0.4, 0.2, 170), (0.4, 0.2, 80), (0.4, 0.2, -107), (0.43, 0.2, -100)],
        ),
        ({"relation": "turned_by", "turn_deg": (90, -90)}, [(0.4, 0.2, 80)], [(0.4, 0.2, -10)]),
        (ROW, [(0.505, 0)], [(0.515, 0), (0.5, 0.14), "b"]),
    ],
)
def test_relations(goal, right, wrong):
    goal = Goal(**{"object": "a"} | goal)
    assert [place for place in right + wrong if holds(goal, table(place), START)] == right


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"relation": "between", "target": "b"}, "needs a second_target"),
        (BETWEEN | {"second_target": "b"}, "its own target"),
        ({"relation": "within"}, "needs an area"),
        ({"relation": "within", "area": (0.6, 0, 0.4, 0.1)}, "the least x and y"),
        (LEFT_5_CM | {"target": "b"}, "takes no target"),
        ({"relation": "in_row"}, "at least two"),
    ],
)
def test_a_goal_with_the_wrong_keys_is_refused(goal, message):
    with pytest.raises(ValidationError, match=message):
        Goal(**{"object": "a"} | goal)


def test_every_kitting_task_is_possible_and_not_done_at_the_start():
    gripper = load_robot_profile("ur5").gripper
    tasks = [(scene, task) for scene in load_suite("kitting") for task in scene.tasks if task.goals]
    assert len(tasks) >= 30
    for scene, task in tasks:
        assert why_impossible(WorldSetup(scene=scene), task, gripper) is None
        goal = task.goals[0]
        assert not (goal.relation.is_placement and holds(goal, lay_out(scene)))
