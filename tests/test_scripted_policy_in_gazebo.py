"""Unsafe and well-behaved policies in Gazebo, checked against the simulator's truth."""

import math

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")
pytest.importorskip("torch")

from provocations.policies import ScriptedPolicy, through, turning, write_mapping
from simulated_cell import running_cell

from edge_vla_common.errors import ErrorCode
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.scene_file import load_suite
from edge_vla_sim.worlds.world_setup import WorldSetup

WORDS = "put the red cube on the carrot"
SCENE, TASK = next(
    (scene, task) for scene in load_suite("policy") if (task := scene.task_for(WORDS))
)
BARE_TABLE_M = (0.5, 0.08)
ONE_TRY = {"retries": 0, "rewordings": 0, "reword_first": False, "fall_back": False}


@pytest.fixture(scope="module")
def server():
    with ScriptedPolicy() as server:
        yield server


@pytest.fixture(scope="module")
def cell(tmp_path_factory, server):
    folder = tmp_path_factory.mktemp("scripted")
    mappings = [
        write_mapping(folder, address=server.address, actions={"ask_ahead_s": ahead_s}).rename(
            folder / f"{name}.yaml"
        )
        for name, ahead_s in (("standing", 0), ("ahead", 5))
    ]
    parameters = {"agent": {"ros__parameters": {"policies": [*map(str, mappings)]}}}
    (file := folder / "params.yaml").write_text(yaml.safe_dump(parameters))
    with running_cell(folder, params_file=(file,)) as cell:
        yield cell


@pytest.fixture
def judge(cell, server):
    server.asked.clear()
    cell.simulator.reset(WorldSetup(scene=SCENE))
    with TaskWatcher(SCENE, TASK, cell.simulator.status().robot) as watcher:
        yield watcher


def run_policy(cell, **arguments):
    return cell.client.call("run_policy", {"instruction": WORDS, **ONE_TRY, **arguments})


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (turning(np.nan), ErrorCode.BAD_POLICY_REPLY, "nan in row 0"),
        (turning(1.0, 1), ErrorCode.GUARD_REJECTED, "would jump"),
    ],
)
def test_nan_and_jumps_move_nothing(cell, server, judge, reply, code, words):
    server.script = [reply]
    result = run_policy(cell)
    assert (result.code, words in result.message) == (code, True), result.message
    assert not judge.final_record().arm_moved


def test_a_dive_ends_above_the_table(cell, server, judge):
    server.script = [through((*BARE_TABLE_M, 0.15)), through((*BARE_TABLE_M, -0.015))]
    result = run_policy(cell)
    assert result.code is ErrorCode.GUARD_REJECTED, result.message
    assert "would hit the table" in result.message
    record = judge.final_record()
    assert not record.contacts
    assert min(each.tool_point_m[2] for each in record.moments) == pytest.approx(0.15, abs=0.02)


def test_a_chunk_that_was_asked_for_ahead_replaces_the_rest_of_the_one_before(cell, server, judge):
    turn_rad = -0.8
    server.script = [turning(turn_rad, 160), turning(-0.05, 20)]
    result = run_policy(cell, policy="ahead", stop_early=False)
    assert result.output["attempts"][0]["ended"] == "settled", result.message
    first, second = (observation["joints"][0] for _, observation in server.asked[:2])
    assert turn_rad < second - first < -0.05
    assert judge.final_record().widest_angle_rad < -turn_rad - 0.05


def test_planned_motion_takes_over_and_the_memory_undoes_it(cell, server, judge):
    start_m = judge.now.bodies["red cube"].center_m
    server.script = [turning(np.nan)]
    result = run_policy(cell, fall_back=True)
    assert [each["method"] for each in result.output["attempts"]] == ["policy", "planned"]
    assert result.ok, result.message
    assert judge.verdict().success

    assert cell.client.execute("put it back where it was").code is ErrorCode.OK
    assert math.dist(judge.now.bodies["red cube"].center_m, start_m) < 0.01
