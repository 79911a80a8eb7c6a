import itertools
import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from edge_vla_common.errors import InputError
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.studies.success_detectors.recording import draw_trials, plain_tasks
from edge_vla_eval.studies.success_detectors.trajectories import (
    Perturbation,
    Trajectory,
    open_trajectories,
    read_trajectories,
)
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_skills.policy.feedback.episode_files import save_episode
from edge_vla_skills.policy.feedback.success_detector import JudgeName
from edge_vla_tools.cli.main import main

sys.path += [
    str(Path(__file__).parents[1] / f"edge_vla_{package}" / "test")
    for package in ("agent", "skills", "reasoning")
]

from acted_episodes import ended
from vlm_mock_server import MockServer


def trials(count, fault_percent=50, seed=0):
    tasks, gripper = plain_tasks(load_suite("shapes")), load_robot_profile("ur5").gripper
    drawn = draw_trials(tasks, ["position"], fault_percent, seed, gripper)
    return list(itertools.islice(drawn, count))


def add(folder, key, truth, looks_done, digest=""):
    episode = folder.path.parent / "episode"
    save_episode(ended(looks_done), episode)
    texts = dict.fromkeys(("scene", "task", "instruction", "prompt", "code", "message"), "")
    trajectory = Trajectory(
        **texts,
        key=key,
        trial_digest=digest,
        success=truth,
        judged_success=looks_done,
        fault=None,
        tags={},
        causes=[],
        faults=[],
        duration_s=1.0,
    )
    return folder.add(trajectory, episode)


@pytest.fixture
def recorded(tmp_path):
    """Seven trajectories, of which the geometric detector gets the last three wrong."""
    cases = [(True, True), (False, False)] * 2 + [(False, True), (True, False), (True, False)]
    with open_trajectories(tmp_path / "run") as folder:
        for number, case in enumerate(cases):
            add(folder, str(number), *case)
    return str(folder.path)


def test_the_figures_of_the_geometric_detector(recorded, capsys):
    assert main(["judges", "score", recorded, recorded, "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)["results"]
    keys = ("trajectories", "failures", "right", "false_successes", "false_failures")
    assert [row[key] for key in keys] == [7, 3, 4, 1, 2]
    assert sorted(each["folder"][-1] for each in row["mistakes"]) == ["5", "6", "7"]
    assert main(["judges", "score", recorded]) == 0
    assert "57.1%" in capsys.readouterr().out


def test_a_trial_with_no_episode_is_reported(recorded, capsys):
    Path(recorded, "000005", "episode.json").unlink()
    assert main(["judges", "score", recorded]) == 0
    assert "no episode. Falsely done among them: 1." in capsys.readouterr().err


@pytest.mark.parametrize(("reply", "key"), [("Yes", "false_successes"), ("Hm", "unanswered")])
def test_every_detector_is_scored_and_no_example_is(recorded, capsys, reply, key):
    with MockServer(reply) as server:
        model = ["--model", "qwen2.5-vl-3b-vllm", "--endpoint", server.endpoint]
        assert main(["judges", "score", recorded, "--judge", "all", "--json", *model]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [each[-1] for each in report["examples"]] == ["1", "2", "3", "4"]
    assert [each["judge"] for each in report["results"]] == [each.value for each in JudgeName]
    assert {each["trajectories"] for each in report["results"]} == {3}
    assert [each[key] for each in report["results"][1:]] == [1 if reply == "Yes" else 3] * 4


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["score", "{run}/none"], "There is no trajectory"),
        (["score", "{run}", "--judge", "video"], "need a generative model"),
        (
            ["score", "{run}", "--judge", "video_examples", "--examples", "{run}/none"],
            "there are 0",
        ),
        (["record", "--out", "{run}", "--condition", "rain"], "no condition 'rain'"),
        (["record", "--out", "{run}", "faults"], "no plain task"),
    ],
)
def test_bad_input(recorded, capsys, arguments, problem):
    assert main(["judges", *(each.format(run=recorded) for each in arguments)]) == 2
    assert problem in capsys.readouterr().err


def test_trials_are_reproducible_and_cycle_through_the_perturbations():
    drawn = trials(12)
    assert [each.digest for each in drawn] == [each.digest for each in trials(12)]
    assert drawn[0].digest != trials(1, seed=1)[0].digest
    assert Counter(each.fault for each in drawn) == {None: 6, **dict.fromkeys(Perturbation, 1)}
    other = next(each for each in drawn if each.fault is Perturbation.OTHER_TASK)
    assert other.arguments["prompt"] != other.task.instruction
    assert not any(each.fault for each in trials(4, fault_percent=0))


def test_a_folder_resumes_past_an_interrupted_trial(tmp_path):
    first, second = trials(2)
    with open_trajectories(tmp_path / "run") as folder:
        add(folder, first.key, True, True, first.digest)
        (add(folder, second.key, True, True, second.digest).folder / "label.json").unlink()
        with pytest.raises(InputError, match="Another run"), open_trajectories(folder.path):
            pass
    with open_trajectories(tmp_path / "run") as folder:
        assert (folder.find(first).key, folder.find(second)) == (first.key, None)
        with pytest.raises(InputError, match="another scene, seed or wording"):
            folder.find(
                replace(first, task=first.task.model_copy(update={"instruction": "lift it"}))
            )
        add(folder, second.key, False, False, second.digest)
    assert [each.success for each in read_trajectories(folder.path)] == [True, False]


def test_a_finished_recording_starts_no_stack(tmp_path, capsys):
    pytest.importorskip("rclpy")
    with open_trajectories(tmp_path / "run") as folder:
        for trial, success in zip(trials(2), (True, False), strict=True):
            add(folder, trial.key, success, success, trial.digest)
    assert main(["judges", "record", "shapes", "--out", str(folder.path), "--count", "2"]) == 0
    assert capsys.readouterr().out.endswith(": 1 succeeded.\n")
    assert not (folder.path / "logs").exists()


def test_a_later_format_and_an_unrelated_folder_are_left_alone(recorded, tmp_path):
    Path(recorded, "000001", "label.json").write_text('{"format": 2}')
    (tmp_path / "photos" / "000001").mkdir(parents=True)
    for path, problem in ((Path(recorded), "has format 2"), (tmp_path / "photos", "of its own")):
        with pytest.raises(InputError, match=problem), open_trajectories(path):
            pass
