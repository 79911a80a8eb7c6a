"""`edge-vla calibrate` under a camera that has been moved by 10 cm and 15 degrees.

With EDGE_VLA_ALL_CAMERAS=1 and -s, this prints the figures of docs/real-robots.md.
"""

import os
import signal
import subprocess

import numpy as np
import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip("rclpy")
pytest.importorskip(installed_planner())

from simulated_cell import EDGE_VLA, LIMIT_S, edge_vla, running_cell

from edge_vla_agent.client import Outcome
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.geometry.transforms import invert, transform_points
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.cell import WORK_AREA_M
from edge_vla_sim.worlds.scene import CameraMount
from edge_vla_sim.worlds.scene_file import load_scene
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_tools.stack import NODE_PARAMETERS

SCENE = load_scene("calibration")
SETUPS = {
    "pitched": WorldSetup(
        scene=SCENE, camera=CameraMount(shift_m=(0.1, 0, 0), pitch_deg=15), depth_noise_seed=1
    ),
    "rolled": WorldSetup(scene=SCENE, camera=CameraMount(shift_m=(0, -0.1, 0), roll_deg=15)),
    "raised": WorldSetup(scene=SCENE, camera=CameraMount(shift_m=(0, 0, 0.1), yaw_deg=15)),
}
ALL_CAMERAS = bool(os.environ.get("EDGE_VLA_ALL_CAMERAS"))


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    with running_cell(tmp_path_factory.mktemp("logs"), scene="calibration", nodes="control") as up:
        yield up


def started(*arguments):
    """The command, once the arm has made its first move."""
    command = [*EDGE_VLA, "calibrate", "--yes", *map(str, arguments)]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert any(line.startswith("Tool at") for line in process.stderr)
    return process


def test_nothing_moves_without_a_yes(cell, tmp_path):
    declined = edge_vla("calibrate", "--out", tmp_path / "out.yaml", input="\n")
    assert declined.returncode == 1
    assert "Clear the table" in declined.stderr
    assert declined.stderr.endswith("Nothing moved.\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", ["Stopped", "Cancelled"])
def test_stop_and_ctrl_c_end_it_with_nothing_written(cell, tmp_path, how):
    with started("--out", tmp_path / "out.yaml") as process:
        if how == "Stopped":
            cell.client.stop()
        else:
            process.send_signal(signal.SIGINT)
        assert process.wait(LIMIT_S) == 1
        assert how.lower() in process.stderr.read().lower()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", SETUPS if ALL_CAMERAS else ["pitched"])
def test_a_moved_camera_is_recovered_and_a_pick_succeeds(cell, tmp_path, name):
    setup, out = SETUPS[name], tmp_path / "calibration.yaml"
    cell.simulator.reset(setup)
    run = edge_vla("calibrate", "--yes", "--out", out, "--poses", 12)
    print(run.stderr, run.stdout)
    assert run.returncode == 0

    written = validate_parameters(StackOptions(params_file=out), NODE_PARAMETERS)["perception"]
    low_x, low_y, high_x, high_y = WORK_AREA_M
    # The error of a rigid motion is greatest at a corner.
    true_m = np.array([(x, y, 0) for x in (low_x, high_x) for y in (low_y, high_y)])
    error = written.camera_pose.optical_to_base @ invert(setup.camera.optical_to_base)
    worst_m = np.linalg.norm(transform_points(error, true_m) - true_m, axis=1).max()
    print(f"{name}: worst error {worst_m * 1000:.1f} mm, table z {written.table.z_m * 1000:.1f} mm")
    assert worst_m < 0.005
    assert abs(written.table.z_m) < 0.003

    bare = SCENE.model_copy(update={"gripper_card": None})
    cell.simulator.reset(setup.model_copy(update={"scene": bare}))
    others = StackOptions(nodes="perception,reasoning,agent", params_file=out)
    with (
        PortableStack(others, tmp_path / "logs"),
        TaskWatcher(bare, bare.tasks[0], cell.simulator.status().robot) as judge,
    ):
        result = cell.client.execute(bare.tasks[0].instruction)
        assert result.outcome is Outcome.DONE, result.message
        assert judge.verdict().success
        assert not cell.client.observe().warnings
