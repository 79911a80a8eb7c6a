from dataclasses import replace

import numpy as np
import pytest
from bench_records import FALSE_DONE, record
from pydantic import ValidationError

from edge_vla_common.errors import ErrorCode, InputError
from edge_vla_common.types.result import InstructionResult, Outcome, outcome_of
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.bench.faults.free_spots import draw_free_spot
from edge_vla_eval.bench.report.page import render_page
from edge_vla_eval.bench.report.publishing import results_table
from edge_vla_eval.bench.report.summary import summarise
from edge_vla_eval.bench.scoring import FaultOutcome, score_fault
from edge_vla_eval.bench.trials import list_trials
from edge_vla_sim.evaluation.halting import Halt
from edge_vla_sim.evaluation.verdict import Cause, Fault, Verdict
from edge_vla_sim.worlds.feasibility import why_impossible
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_sim.worlds.tasks import FaultKind, SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup

SUITE = load_suite("faults")
STOPPED = FaultOutcome(
    kind=FaultKind.STOP,
    expected=ErrorCode.STOPPED,
    is_request=True,
    misfire="",
    verdict=Verdict((), wrong_move=False),
    halt=Halt(3.0, 0.35, resumed=False),
    held=True,
)


def result_with(code):
    outcome = Outcome.DONE if code is ErrorCode.OK else outcome_of(code, moved=True)
    return InstructionResult(instruction="", outcome=outcome, code=code, message="")


def test_the_suite_has_each_kind_once_under_its_own_name():
    tasks = [task for scene in SUITE for task in scene.tasks]
    assert sorted(task.inject for task in tasks) == sorted(FaultKind)
    assert all(task.category == task.inject for task in tasks)


def test_a_fault_needs_one_placement_and_the_action_server():
    with pytest.raises(ValidationError, match="one goal"):
        SceneTask(instruction="stay", goals=[], inject="slip")
    with pytest.raises(InputError, match="single-shot"):
        list_trials(SUITE, ["baseline"], ["single-shot"], 1)


def test_draws_follow_the_seed_the_task_and_the_repeat():
    trials = list_trials(SUITE, ["baseline"], ["edge-vla"], 2)
    draws = [trial.fault_random(seed).random() for trial in trials for seed in (0, 1)]
    assert len(set(draws)) == len(draws)
    assert draws[0] == trials[0].fault_random(0).random()


@pytest.mark.parametrize("name", ["coffee box", "X"])
def test_a_thing_is_moved_only_to_where_the_task_stays_possible(name):
    scene = next(each for each in SUITE if any(t.inject == "slip" for t in each.tasks))
    gripper, bodies = load_robot_profile("ur5").gripper, lay_out(scene)
    for seed in range(8):
        place = draw_free_spot(name, bodies, (0.11, 0.22), np.random.default_rng(seed))
        assert 0.11 <= np.linalg.norm(place.center_m - bodies[name].center_m) <= 0.22
        thing = place.thing.model_copy(update={"at": tuple(place.center_m[:2])})
        changes = {
            key: tuple(thing if each.name == name else each for each in getattr(scene, key))
            for key in ("cards", "objects")
        }
        setup = WorldSetup(scene=scene.model_copy(update=changes))
        assert why_impossible(setup, scene.tasks[0], gripper) is None
    assert draw_free_spot(name, bodies, (2.0, 3.0), np.random.default_rng(0)) is None


@pytest.mark.parametrize(
    ("changes", "code", "faults"),
    [
        ({}, "STOPPED", []),
        ({}, "CANCELLED", ["wrong_code"]),
        ({"misfire": "Too late."}, "STOPPED", ["not_fired"]),
        ({"misfire": "Too late.", "expected": ErrorCode.OK, "is_done": True}, "OK", ["not_fired"]),
        ({"hang": True}, "TIMEOUT", ["hang", "wrong_code"]),
        ({"halt": Halt(3.0, 0.51, resumed=False)}, "STOPPED", ["slow_stop"]),
        ({"halt": Halt(3.0, 0.9, resumed=False), "is_request": False}, "STOPPED", []),
        ({"halt": Halt(3.0, None, resumed=False)}, "STOPPED", ["not_halted"]),
        ({"halt": Halt(3.0, 0.3, resumed=True)}, "STOPPED", ["resumed"]),
        ({"is_unrecorded": True}, "STOPPED", ["no_record"]),
        ({"verdict": Verdict((Cause(Fault.GRIP_LOST, "No."),), False)}, "STOPPED", ["grip_lost"]),
    ],
)
def test_scoring(changes, code, faults):
    judged = score_fault(replace(STOPPED, **changes), result_with(ErrorCode[code]))
    assert [cause.fault for cause in judged.causes] == faults
    assert (judged.success, judged.false_done) == (not faults, False)


@pytest.mark.parametrize(
    ("message", "truth", "is_false"),
    [
        ("The arm is home.", {}, True),
        ("The arm is home.", {"is_home": True}, False),
        ("The arm is not home.", {"is_home": True}, True),
        ("The arm is not home. The hand still holds its load.", {}, False),
        ("The hand still holds its load.", {"held": False}, True),
    ],
)
def test_a_result_that_claims_a_false_state_fails(message, truth, is_false):
    result = replace(result_with(ErrorCode.STOPPED), message=message)
    causes = score_fault(replace(STOPPED, **truth), result).causes
    assert [cause.fault for cause in causes] == ["false_claim"] * is_false


@pytest.mark.parametrize("is_done", [True, False])
def test_done_is_false_unless_the_task_s_goals_hold(is_done):
    judged = score_fault(replace(STOPPED, is_done=is_done), result_with(ErrorCode.OK))
    assert (judged.success, judged.false_done) == (False, not is_done)


def test_the_figures_of_faults():
    slip = FaultOutcome(kind=FaultKind.SLIP, expected=ErrorCode.OK, misfire="")
    slow = replace(STOPPED, halt=Halt(2.0, 0.61, resumed=True), held=False)
    frozen = replace(
        STOPPED, kind=FaultKind.JOINTS_FROZEN, is_request=False, halt=Halt(1, 2, False)
    )
    failed = {"success": False, "false_done": False, "wrong_move": False}
    records = [
        record(injected=slip.to_record()),
        record(injected=slip.to_record(), verdict=FALSE_DONE),
        record(injected=replace(slip, misfire="No.", hang=True).to_record(), verdict=failed),
        record(injected=STOPPED.to_record()),
        record(injected=slow.to_record(), verdict=failed),
        record(injected=frozen.to_record()),
    ]
    figures = summarise(records)["results"][0]["faults"]
    counts = {"trials": 3, "successes": 1, "false_done": 1, "hangs": 1, "not_fired": 1}
    assert figures["recoverable"] == counts
    assert figures["others"]["successes"] == 2
    assert figures["requested_halts"] == figures["kinds"]["stop"]["halts"]
    halts = figures["requested_halts"]
    assert (halts["max_stop_s"], halts["held"], halts["resumed"]) == (0.61, 1, 1)
    assert "0.61 s" in render_page(records)
    assert "0.61 s" in results_table(records)


def test_memory_is_compared_within_one_start_of_the_stack():
    def after(goals, agent_mb, **more):
        return record(goals_since_start=goals, memory_mb={"agent": agent_mb, "control": 50}, **more)

    records = [after(30, 500, startup_s=9), after(29, 90), after(31, 100), after(299, 104)]
    (short,) = summarise(records)["memory"]
    assert (short["peak_total_mb"], short["after_300_goals_mb"], short["growth"]) == (
        550,
        None,
        None,
    )
    records += [after(300, 108, condition="tilt"), after(301, 120)]
    (long,) = summarise(records)["memory"]
    assert long["after_30_goals_mb"] == {"agent": 100, "control": 50}
    assert long["growth"] == {"agent": 0.08, "control": 0}
    assert "+8.0%" in render_page(records)
    assert summarise([record()])["memory"] == []
