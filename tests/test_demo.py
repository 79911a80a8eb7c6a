"""`demo` and `up` as real processes, from start-up to the exit of every child."""

import json
import os
import signal
import subprocess

import pytest
from PIL import Image
from simulated_cell import EDGE_VLA, LIMIT_S, Family, edge_vla, eventually

from edge_vla_agent.records import RecordStore
from edge_vla_bringup.domain import private_domain


def test_the_demo_of_the_readme(tmp_path):
    family = Family()
    instruction = "move coffee box to the sum of two plus one"
    environment = {**family.environment, "EDGE_VLA_RECORDS": str(tmp_path / "records")}
    demo = edge_vla("demo", instruction, "--json", "--out", tmp_path, env=environment)

    assert demo.returncode == 0, demo.stderr
    result = json.loads(demo.stdout)
    assert (result["outcome"], result["code"], result["judge"]) == ("done", "OK", {"success": True})
    assert Image.open(tmp_path / "picture.png").width == 640
    assert Image.open(tmp_path / "video.gif").n_frames > 10
    assert (tmp_path / "video.mp4").stat().st_size > 10_000
    assert not family.members()

    assert f"edge-vla explain {result['goal_id'][:8]}\n" in demo.stderr
    record = RecordStore(tmp_path / "records").find(result["goal_id"])
    assert set(record.log.parameters) == {"agent", "perception", "reasoning", "control"}
    assert record.log.parameters["control"]["robot"] == "ur5"
    assert record.depth_m(0)[0, 0] == pytest.approx(1.0, abs=0.01)
    assert [each.skill for each in record.log.motions] == ["pick", "place", "home"]
    assert all(each.reached_tool_to_base for each in record.log.motions)
    assert len(record.joint_traces()) == 3


def test_a_node_that_crashes_ends_the_stack_with_its_name(tmp_path):
    family = Family()
    with private_domain():
        up = subprocess.Popen(
            [*EDGE_VLA, "up"],
            env={**family.environment, **os.environ, "ROS_LOG_DIR": str(tmp_path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            assert up.stdout.readline() == "ready\n"
            assert edge_vla("stop").returncode == 0
            perception = "edge_vla_perception.node"
            (pid,) = (pid for pid, words in family.members().items() if perception in words[:5])
            os.kill(pid, signal.SIGKILL)
            _, errors = up.communicate(timeout=LIMIT_S)
        finally:
            up.kill()
    assert up.returncode == 1
    assert "perception" in errors.splitlines()[-1]
    assert eventually(lambda: not family.members())
