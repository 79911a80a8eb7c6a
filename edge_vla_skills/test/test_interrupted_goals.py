"""A goal during which the agent is killed is on record, and in the memory's history."""

import os
import subprocess
import sys

import pytest
from remembering_agent import Robot

from edge_vla_agent.records import RecordStore
from edge_vla_common.ros import names
from edge_vla_tools.cli.main import main

DOOMED_AGENT = """
import os, signal, sys
from dataclasses import replace
from toy_agent import ToyAgent
from toy_table import BALL, step
from edge_vla_agent.records import RecordStore
from edge_vla_common.types.motion import MotionPrimitive

def die():
    if picks_before:  # Only a goal's first motion waits for the disk.
        toy.agent.events.flush("records")
    assert not RecordStore().names()  # A running goal is not shown as interrupted.
    os.kill(os.getpid(), signal.SIGKILL)

toy, picks_before = ToyAgent(sinks=["records"]), int(sys.argv[1])
toy.table.steps = (step(), replace(step(object_id=BALL), object_name="ball"))
toy.table.before[MotionPrimitive.PICK] = [None] * picks_before + [die]
toy.call("execute_instruction", {"instruction": "move both"})
"""


@pytest.mark.slow
@pytest.mark.parametrize(("moved", "name"), [([], "cube"), (["cube"], "ball")])
def test_a_killed_agent_leaves_how_far_it_got(tmp_path, monkeypatch, capsys, moved, name):
    monkeypatch.setenv(names.STATE_VARIABLE, str(tmp_path / "state"))
    monkeypatch.setenv(names.RECORDS_VARIABLE, str(tmp_path / "records"))
    agent = subprocess.run(
        [sys.executable, "-c", DOOMED_AGENT, str(len(moved))],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=False,
    )
    assert agent.returncode == -9

    log = RecordStore().find("last").log
    assert (log.instruction, log.interrupted, log.result.outcome) == ("move both", True, "failed")
    assert (log.result.moved, log.result.steps_done) == (moved, len(moved))
    how_far = f'pick for "{name}", in step {len(moved) + 1} of 2'
    assert main(["explain"]) == 0
    assert how_far in capsys.readouterr().out

    for _ in range(2):  # A second restart does not list it again.
        robot = Robot()
        history = robot.call("history").message
        robot.agent.close()
        assert (history.count("interrupted"), "move both" in history) == (1, True)
    assert RecordStore().delete([log.goal_id, log.parent_id]) == 2
