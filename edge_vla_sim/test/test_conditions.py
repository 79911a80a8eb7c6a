import numpy as np
import pytest

from edge_vla_common.errors import InputError
from edge_vla_description.profile import load_robot_profile
from edge_vla_sim.worlds.cell import camera_at
from edge_vla_sim.worlds.conditions import CONDITIONS, applies_to, draw_setup
from edge_vla_sim.worlds.depth_noise import add_depth_noise
from edge_vla_sim.worlds.feasibility import why_impossible
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene import CameraMount, SimScene
from edge_vla_sim.worlds.scene_file import built_in_scenes, load_scene, load_suite
from edge_vla_sim.worlds.world_setup import WorldSetup

GRIPPER = load_robot_profile("ur5").gripper
SCENE = load_scene("glyphs")


def draw(condition, seed=0, scene=SCENE):
    return draw_setup(scene, scene.tasks[0], condition, seed, GRIPPER).setup


def block(name, size, at=None, **more):
    return {"name": name, "shape": "box", "size": size, "at": at, **more}


def scene_with(*objects, card_size=0.11):
    return SimScene(
        format=1,
        cards=[{"name": "mat", "text": "m", "at": (0.4, 0.25), "size": card_size}],
        objects=[block("cube", (0.04, 0.04, 0.04), (0.65, 0.0)), *objects],
        tasks=[
            {"instruction": "go", "goals": [{"object": "cube", "relation": "on", "target": "mat"}]}
        ],
    )


def test_every_built_in_task_is_possible():
    for scene in map(load_scene, built_in_scenes()):
        for task in scene.tasks:
            assert why_impossible(WorldSetup(scene=scene), task, GRIPPER) is None, task.instruction


def test_rt2_sim24_has_the_thesis_trial_counts():
    tasks = [task for scene in load_suite("rt2-sim24") for task in scene.tasks]
    counts = [5 * sum(applies_to(condition, task) for task in tasks) for condition in CONDITIONS]
    assert counts == [120, 120, 120, 120, 45, 45, 120]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("baseline", set()),
        ("position", {"scene"}),
        ("gripper", {"gripper"}),
        ("tilt", {"camera"}),
        ("lighting", {"lighting"}),
        ("clutter", {"scene"}),
        ("shuffled", set(WorldSetup.model_fields)),
    ],
)
def test_a_condition_varies_its_own_factor_by_the_seed(condition, expected):
    setup, nominal = draw(condition), WorldSetup(scene=SCENE)
    assert {name for name, value in setup if value != getattr(nominal, name)} == expected
    assert draw(condition) == setup
    assert (draw(condition, seed=1) != setup) == bool(expected)
    assert WorldSetup.model_validate_json(setup.model_dump_json()) == setup


@pytest.mark.parametrize("seed", range(4))
def test_draws_keep_to_their_ranges(seed):
    shifted = draw("position", seed).scene
    assert shifted.cards == SCENE.cards
    assert np.abs(np.subtract(shifted.objects[0].at, SCENE.objects[0].at)).max() <= 0.05
    setup = draw("shuffled", seed)
    assert abs(setup.camera.pitch_deg) <= 10
    assert 0.4 <= setup.lighting.intensity <= 1.5
    assert all(0.8 <= scale <= 1.2 for _, scale in setup.gripper)
    assert all(abs(card.yaw_deg) <= 25 for card in setup.scene.cards)
    bodies = lay_out(setup.scene)
    clutter = [bodies[each.name].footprint for each in setup.scene.objects[1:]]
    cards = [bodies[card.name].footprint for card in SCENE.cards]
    assert 8 <= len(clutter) <= 12
    assert sum(any(each.distance(card) < 2e-4 for card in cards) for each in clutter) >= 3


def test_a_stack_is_shuffled_as_one():
    scene = scene_with(
        block("base", (0.05, 0.05, 0.03), (0.5, -0.2)),
        block("top", (0.03, 0.03, 0.03), on_top_of="base"),
    )
    bodies = lay_out(draw("shuffled", scene=scene).scene)
    assert bodies["top"].center_m - bodies["base"].center_m == pytest.approx([0, 0, 0.03], abs=2e-4)


def test_impossible_setups_are_detected_by_geometry():
    def reason(scene, **conditions):
        return why_impossible(WorldSetup(scene=scene, **conditions), scene.tasks[0], GRIPPER)

    beside = block("beside", (0.04, 0.04, 0.04), (0.65, 0.045))
    behind = block("behind", (0.04, 0.04, 0.04), (0.605, 0.0))
    post = block("post", (0.01, 0.01, 0.05), (0.4, 0.25))
    assert reason(scene_with(beside)) is None
    assert "no free grasp" in reason(scene_with(beside, behind))
    assert "no room" in reason(scene_with(post, card_size=0.045))
    assert "not in view" in reason(scene_with(), camera=CameraMount(pitch_deg=14))


def test_a_full_table_is_an_error_and_so_is_an_unknown_condition():
    with pytest.raises(InputError, match="Use baseline"):
        draw("fog")
    halves = [
        {"name": name, "text": "x", "at": (0.5, y), "size": 0.37}
        for name, y in (("a", -0.19), ("b", 0.19))
    ]
    scene = SimScene(format=1, cards=halves, tasks=[{"instruction": "go", "goals": []}])
    with pytest.raises(InputError, match="too full"):
        draw("shuffled", scene=scene)


def test_the_nominal_camera_has_y_rightwards_and_x_downwards():
    camera = camera_at(CameraMount().optical_to_base)
    assert camera.project([0.6, 0.2, 0]) == pytest.approx([320 + 132.5, 240 + 66.2], abs=0.1)


def test_depth_noise_is_unbiased_and_worst_at_edges():
    depth = np.ones((240, 320), np.float32)
    depth[:, 160:] = 0.94
    noisy = add_depth_noise(depth, np.random.default_rng(0))
    assert np.nanmean(noisy[:, :150]) == pytest.approx(1, abs=2e-4)
    assert np.nanstd(noisy[:, :150]) == pytest.approx(0.0019, abs=3e-4)
    assert 0.002 < np.isnan(noisy[:, :150]).mean() < 0.03
    assert np.isnan(noisy[:, 159:161]).mean() > 0.2
