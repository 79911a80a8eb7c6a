"""The relations for multi-step tasks, and the `chores` suite that uses them."""

import pytest

from edge_vla_description.profile import load_robot_profile
from edge_vla_sim.worlds.conditions import draw_setup
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.relations import holds
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_sim.worlds.tasks import Goal


def table(**places):
    objects = [
        {"name": name, "shape": "box", "size": [0.04] * 3}
        | {"on_top_of" if isinstance(place, str) else "at": place}
        for name, place in places.items()
    ]
    container = {"name": "bin", "shape": "bin", "size": [0.18, 0.18, 0.05], "at": [0.6, 0.25]}
    return lay_out(SimScene(format=1, objects=[container, *objects]))


START = table(a=(0.4, 0), b=(0.5, 0), c=(0.6, 0))


@pytest.mark.parametrize(
    ("relation", "target", "places", "expected"),
    [
        ("at_place_of", "b", {"a": (0.51, 0), "b": (0.4, 0)}, True),
        ("at_place_of", "b", {"a": (0.53, 0), "b": (0.4, 0)}, False),
        ("at_place_of", "b", {"b": (0.5, 0), "a": "b"}, False),
        ("stacked_with", "b", {"a": (0.4, 0), "c": "a", "b": "c"}, True),
        ("stacked_with", "b", {"b": (0.4, 0), "a": "b"}, True),
        ("stacked_with", "b", {"b": (0.4, 0), "c": (0.441, 0), "a": "c"}, False),
        ("out_of", "bin", {"a": (0.4, 0)}, True),
        ("out_of", "bin", {"a": "bin"}, False),
    ],
)
def test_relations(relation, target, places, expected):
    goal = Goal(object="a", relation=relation, target=target)
    assert holds(goal, table(**places), START) is expected


def test_no_goal_of_a_multi_step_task_holds_at_the_start():
    gripper = load_robot_profile("ur5").gripper
    tasks = [(scene, task) for scene in load_suite("chores") for task in scene.tasks]
    assert len(tasks) >= 30
    for scene, task in tasks:
        assert 2 <= len(task.goals) + len(task.may_move) <= 6
        bodies = lay_out(draw_setup(scene, task, "position", 1, gripper).setup.scene)
        assert not [goal for goal in task.goals if goal.target and holds(goal, bodies)]
