import re
import shutil
from collections import Counter

import pytest
from PIL import Image

from edge_vla_bringup.options import StackOptions
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_control.parameters import installed_planner
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.bench.identity import run_settings
from edge_vla_eval.bench.scoring import score
from edge_vla_eval.bench.trials import list_trials, values_drawn
from edge_vla_eval.options import METHODS, Pace
from edge_vla_sim.evaluation.verdict import Cause, Fault, Verdict
from edge_vla_sim.worlds.scene_file import load_scene, load_suite
from edge_vla_tools.cli.main import main

SUITE = load_suite("rt2-sim24")


def keys(trials):
    return [each.key for each in trials]


def test_the_full_run_has_the_trials_of_the_thesis():
    counts = Counter(each.condition for each in list_trials(SUITE, ["all"], ["edge-vla"], 5))
    assert counts.pop("lighting") == counts.pop("clutter") == 45
    assert counts == dict.fromkeys(("baseline", "position", "gripper", "tilt", "shuffled"), 120)


def test_a_partial_run_is_balanced():
    trials = list_trials(SUITE, ["tilt", "baseline", "tilt"], METHODS, 2)
    assert [each.repeat for each in trials] == [1] * 96 + [2] * 96
    assert set(Counter((e.scene.name, e.condition, e.method) for e in trials[:28]).values()) == {1}


def test_shards_partition_the_run_and_keep_their_trials_when_it_grows():
    whole = list_trials(SUITE, ["all"], METHODS, 2)
    shards = [list_trials(SUITE, ["all"], METHODS, 2, shard=(i, 3)) for i in (1, 2, 3)]
    assert sorted(key for shard in shards for key in keys(shard)) == sorted(keys(whole))
    assert max(map(len, shards)) < 1.1 * min(map(len, shards))
    small = list_trials(SUITE, ["tilt"], ["edge-vla"], 1, re.compile("Person"), (2, 3))
    assert small
    assert set(keys(small)) < set(keys(shards[1]))


def test_the_world_depends_on_seed_and_repeat_but_not_on_the_method():
    gripper = load_robot_profile("ur5").gripper
    ours, theirs, again, _ = list_trials(SUITE, ["shuffled"], METHODS, 2, re.compile("to X$"))
    draw = ours.draw(7, gripper)
    assert draw == theirs.draw(7, gripper)
    assert draw not in (again.draw(7, gripper), ours.draw(8, gripper))
    drawn = values_drawn(ours.scene, draw.setup)
    assert drawn["camera"]["pitch_deg"] == draw.setup.camera.pitch_deg
    assert 8 <= len(drawn["added"]) <= 12
    assert "coffee box" in drawn["moved"]


def test_settings_follow_the_content_of_files_and_not_their_paths(tmp_path):
    here, there = tmp_path / "a" / "suite", tmp_path / "b" / "suite"
    here.mkdir(parents=True)
    Image.new("RGB", (8, 8), "red").save(here / "x.png")
    (here / "one.yaml").write_text("{format: 1, cards: [{name: x, image: x.png, at: [0.5, 0]}]}")
    shutil.copytree(here, there)

    def settings(folder, **options):
        scenes = load_suite(folder)
        return run_settings(str(folder), scenes, 0, Pace.IDLE, StackOptions(**options))

    assert settings(here) == settings(
        there, model="embedded", robot="ur5", planner=installed_planner()
    )
    (tmp_path / "p.yaml").write_text("agent: {ros__parameters: {max_retries: 0}}")
    assert settings(here) != settings(here, params_file=tmp_path / "p.yaml")
    Image.new("RGB", (8, 8), "blue").save(there / "x.png")
    assert settings(here) != settings(there)


GOOD = Verdict((), wrong_move=False)
BAD = Verdict((Cause(Fault.GOAL_NOT_MET, "No."),), wrong_move=True)


@pytest.mark.parametrize(
    ("has_goals", "outcome", "code", "verdict", "breakdown", "expected"),
    [
        (True, "done", "OK", GOOD, "", (True, False, False)),
        (True, "done", "OK", BAD, "", (False, True, True)),
        (True, "failed", "NOT_VERIFIED", BAD, "", (False, False, True)),
        (True, "question", "AMBIGUOUS", GOOD, "", (False, False, False)),
        (True, "failed", "MODEL_TIMEOUT", GOOD, "", (False, False, False)),
        (True, "done", "OK", None, "It died.", (False, False, False)),
        (False, "refused", "NOT_FOUND", GOOD, "", (True, False, False)),
        (False, "done", "OK", GOOD, "", (False, True, False)),
        (False, "failed", "BAD_MODEL_REPLY", GOOD, "", (False, False, False)),
    ],
)
def test_scoring(has_goals, outcome, code, verdict, breakdown, expected):
    task = next(each for each in load_scene("showcase").tasks if bool(each.goals) == has_goals)
    result = InstructionResult(
        instruction="", outcome=Outcome(outcome), code=ErrorCode[code], message="Why."
    )
    judged = score(task, result, verdict, breakdown)
    assert (judged.success, judged.false_done, judged.wrong_move) == expected
    assert bool(judged.causes) != judged.success


def test_a_lucky_guess_is_a_wrong_move():
    done = InstructionResult(instruction="", outcome=Outcome.DONE, code=ErrorCode.OK, message="")
    judged = score(SUITE[0].tasks[0], done, GOOD, guessed=True)
    assert (judged.success, judged.false_done, judged.wrong_move) == (False, False, True)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["rt2"], "no suite 'rt2'"),
        (["--condition", "fog"], "no condition 'fog'"),
        (["--only", "nothing like it"], "No task is left"),
        (["--only", "("], "not a regular expression"),
        (["--shard", "0/2"], "from 1 to N"),
        (["--repeats", "0"], "whole number"),
        (["--model", "nobody"], "nobody"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_made(tmp_path, capsys, words, complaint):
    try:
        status = main(["bench", "--out", str(tmp_path / "out"), *words])
    except SystemExit as refusal:
        status = refusal.code
    assert status == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
