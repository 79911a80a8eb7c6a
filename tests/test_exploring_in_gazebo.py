"""The reference policy with its real model in Gazebo: a pick, and `edge-vla explore`."""

import json
import re
import shlex
from pathlib import Path

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("torch")

from simulated_cell import edge_vla

from edge_vla_bringup.options import StackOptions
from edge_vla_eval.studies.prompting.procedure import task_of
from edge_vla_eval.studies.success_detectors.harness import PolicyBench
from edge_vla_eval.studies.success_detectors.trajectories import PolicyTrial, open_trajectories
from edge_vla_sim.worlds.scene_file import find_built_in_task
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.cli.main import build_parser

PAGE = (Path(__file__).parents[1] / "docs" / "models.md").read_text().partition("## Policies")[2]
SCENE, TASK = find_built_in_task("pick up the red cube")
SETUP = WorldSetup(scene=SCENE)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with (
        open_trajectories(tmp_path_factory.mktemp("trajectories")) as folder,
        PolicyBench(folder, StackOptions(real_time_factor=4.0)) as bench,
    ):
        yield bench


def test_the_reference_policy_picks(bench):
    trajectory = bench.run(PolicyTrial(key="pick", setup=SETUP, task=TASK))
    assert trajectory.success, (trajectory.causes, trajectory.message)


def test_exploring_tries_a_task_and_remembers_it(bench):
    bench.call(SETUP, "teach_prompts", {"examples": [{"prompt": "grab the blue cube"}]})
    reworded = bench.call(None, "reword", {"instruction": "please lift the red cube"})
    assert reworded.output["prompt"] == "grab the red cube", reworded.message

    proposed = bench.call(None, "explore", {"count": 2, "seed": 0}, dry_run=True).require_ok()
    for each in proposed["tasks"]:
        (goal,) = task_of(each, SCENE).goals
        assert goal.object.split()[-1] in each["instruction"]

    ran = edge_vla("explore", "--count", 1, "--seed", 0, "--json")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    (task,) = json.loads(ran.stdout)["output"]["tasks"]
    assert task["succeeded"] is not None
    assert task["instruction"] in ran.stderr
    assert bench.call(None, "memory_status", {}).output["policy_trials"] == 2


def test_the_manuals_commands_exist():
    lines = re.findall(r"^\./edge-vla (.*)", PAGE, re.MULTILINE)
    parsed = [build_parser().parse_args(shlex.split(line, comments=True)) for line in lines]
    assert {each.command for each in parsed} == {"up", "policy", "explore"}
