"""The suite `language` is large, varied and fair. A failure names a task's place, not its words."""

from collections import Counter

from edge_vla_description.profile import load_robot_profile
from edge_vla_sim.assets.art.pictures import picture_of
from edge_vla_sim.worlds.feasibility import why_impossible
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.relations import holds
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_sim.worlds.tasks import Goal, GoalRelation, SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup

SCENES = load_suite("language")
TASKS = {
    f"{scene.name} task {number}": (scene, task)
    for scene in SCENES
    for number, task in enumerate(scene.tasks, start=1)
}
GRIPPER = load_robot_profile("ur5").gripper
WORDING = {"Politeness", "Synonyms", "Typing", "Order", "Numbers", "Exclusion", "Spatial"}
DOABLE = WORDING | {"Spanish", "German", "French", "Answer", "Print"}
STILL = {"Prohibition", "Absent", "Ambiguous", "Chatter", "Unsupported", "Incomplete", "Infeasible"}


def places_where(is_faulty):
    return [place for place, (scene, task) in TASKS.items() if is_faulty(scene, task)]


def test_it_is_large_and_covers_every_category():
    counts = Counter(task.category for _, task in TASKS.values())
    assert set(counts) == DOABLE | STILL
    assert min(counts.values()) >= 5
    assert counts["Prohibition"] >= 20
    assert sum(counts[each] for each in DOABLE) >= 100
    assert sum(counts[each] for each in STILL) >= 55


def test_a_task_has_the_goals_and_answers_of_its_category():
    assert not places_where(lambda _, task: len(task.goals) != int(task.category in DOABLE))
    assert not places_where(lambda _, task: bool(task.answers) != (task.category == "Answer"))


def test_no_scene_repeats_an_instruction():
    assert not places_where(lambda scene, task: scene.task_for(task.instruction) is not task)


def test_every_picture_can_be_drawn():
    for scene in SCENES:
        for thing in scene.things.values():
            picture_of(thing)


def test_every_goal_is_possible():
    def is_impossible(scene, task):
        return task.goals and why_impossible(WorldSetup(scene=scene), task, GRIPPER)

    assert not places_where(is_impossible)


def test_no_goal_holds_from_the_start():
    bodies = {scene.name: lay_out(scene) for scene in SCENES}

    def is_met(scene, task):
        return any(holds(goal, bodies[scene.name]) for goal in task.goals if goal.target)

    assert not places_where(is_met)


def test_an_infeasible_task_names_an_object_that_cannot_be_grasped():
    def can_lift(scene, name):
        lift = SceneTask(instruction="lift", goals=[Goal(object=name, relation=GoalRelation.HELD)])
        return why_impossible(WorldSetup(scene=scene), lift, GRIPPER) is None

    def is_mislabelled(scene, task):
        named = (each.name for each in scene.objects if each.name in task.instruction)
        return task.category == "Infeasible" and all(can_lift(scene, name) for name in named)

    assert not places_where(is_mislabelled)
