"""The reference policy under `run_policy` in Gazebo, checked by the simulator's judge."""

import json
import re
from pathlib import Path

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("torch")

from edge_vla_bringup.options import StackOptions
from edge_vla_eval.studies.success_detectors.harness import PolicyBench
from edge_vla_eval.studies.success_detectors.trajectories import (
    Perturbation,
    PolicyTrial,
    open_trajectories,
)
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.cli.main import main

PAGE = Path(__file__).parents[1] / "docs" / "models.md"
WORDS = "put the red cube on the carrot"
SCENE, TASK = next(
    (scene, task) for scene in load_suite("policy") if (task := scene.task_for(WORDS))
)
SETUP = WorldSetup(scene=SCENE)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with (
        open_trajectories(tmp_path_factory.mktemp("trajectories")) as folder,
        PolicyBench(folder, StackOptions(real_time_factor=4.0)) as bench,
    ):
        yield bench


def test_the_example_of_the_manual(bench, capsys):
    assert bench.call(SETUP, "run_policy", {"instruction": WORDS}, dry_run=True).ok
    names = {"client": bench.testbed().client}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1], names)
    assert names["result"].ok, names["result"].message
    assert "policy succeeded" in capsys.readouterr().out


def test_the_wrong_thing_is_put_back_and_the_call_is_not_done(bench):
    wrong = {"prompt": "put the milk box on the carrot", "fall_back": True, "stop_early": True}
    trial = PolicyTrial(key="wrong", setup=SETUP, task=TASK, arguments=wrong)
    trajectory = bench.run(trial)
    assert (trajectory.code, trajectory.success) == ("NOT_VERIFIED", False), trajectory.message
    assert trajectory.message.startswith("The hand took the thing")
    assert "Check the table" in trajectory.message
    assert "still holds" not in trajectory.message


def test_a_slip_is_recorded_once_and_scored(bench, capsys):
    trial = PolicyTrial(key="slip", setup=SETUP, task=TASK, fault=Perturbation.SLIP)
    trajectory = bench.run(trial)
    assert (trajectory.fault, trajectory.success) == (Perturbation.SLIP, False)
    assert bench.run(trial) is trajectory
    assert main(["judges", "score", str(trajectory.folder.parent), "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)["results"]
    assert str(trajectory.folder) not in [each["folder"] for each in row["mistakes"]]
