"""The cell file, the choice of planner, its process, and the spheres that cover the robot."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from control_rig import profile_of

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.parameters import parse_parameters
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import transform_points
from edge_vla_control.model.cell import load_cell
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.model.self_filter import SelfFilter, bounding_boxes
from edge_vla_control.parameters import ControlParameters, installed_planner
from edge_vla_control.planning.planner import load_planner
from edge_vla_control.planning.plans import StartState
from edge_vla_control.planning.primitive_planner import PrimitivePlanner
from edge_vla_control.planning.process import PlanningProcess

PROFILE = profile_of("ur5")
HOME = np.array(PROFILE.home_rad)
AWAY = StartState(joints_rad=HOME - np.eye(6)[0], opening_m=0.08, scene=None)


def cell_file(folder, text):
    (folder / "cell.yaml").write_text(text)
    return str(folder / "cell.yaml")


def test_a_cell_file_gives_solids(tmp_path):
    text = "format: 1\nobstacles: [{size: [1, 2, 3], at: [4, 5, 6], rpy_deg: [0, 0, 90]}]"
    (wall,) = load_cell(cell_file(tmp_path, text))
    assert wall.size_m == pytest.approx((1, 2, 3))
    assert transform_points(wall.solid_to_parent, (1, 0, 0)) == pytest.approx((4, 6, 6))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("format: 2\nobstacles: []", "format"),
        ("format: 1\nobstacle: []", "did you mean 'obstacles'"),
        ("format: 1\nobstacles: [{size: [100, 100, 2000], at: [0, 0, 0]}]", "size"),
    ],
)
def test_a_bad_cell_file_is_explained(tmp_path, text, problem):
    with pytest.raises(ConfigurationError, match=problem):
        load_cell(cell_file(tmp_path, text))


def test_the_default_planner_is_moveit_where_there_is_no_roboplan(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "roboplan", None)
    assert ControlParameters().planner == "moveit"
    monkeypatch.delitem(sys.modules, "roboplan")
    (tmp_path / "roboplan.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert ControlParameters().planner == "roboplan"


def test_an_absent_planner_is_an_error_and_not_a_fallback(monkeypatch):
    pytest.importorskip("rclpy")
    monkeypatch.delitem(sys.modules, "edge_vla_control.planning.moveit_planner", raising=False)
    monkeypatch.setitem(sys.modules, "moveit", None)
    with pytest.raises(ConfigurationError, match="moveit-py"):
        load_planner("moveit", PROFILE)


@pytest.mark.parametrize(
    ("parameter", "built_in"),
    [("planner", "roboplan"), ("grasp_generator", "antipodal"), ("embodiment", "arm_gripper")],
)
def test_an_unknown_plug_in_is_refused_with_the_installed_ones(parameter, built_in):
    with pytest.raises(ConfigurationError, match=f"{parameter}: no such plug-in.*{built_in}"):
        parse_parameters(ControlParameters, {parameter: "absent"}, "control")


def with_palm_mesh(path):
    mesh = f'<mesh filename="file://{path}" scale="2 1 1" />'
    return replace(PROFILE, urdf=PROFILE.urdf.replace('<box size="0.052 0.12 0.04" />', mesh))


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae"])
def test_a_links_box_bounds_its_mesh(tmp_path, suffix):
    trimesh.creation.box((0.1, 0.3, 0.5)).export(tmp_path / f"palm.{suffix}")
    palm = dict(bounding_boxes(with_palm_mesh(tmp_path / f"palm.{suffix}")))["palm"]
    assert palm.size_m == pytest.approx((0.2, 0.3, 0.5))


def test_an_empty_collision_mesh_is_named(tmp_path):
    (tmp_path / "palm.stl").touch()
    with pytest.raises(ConfigurationError, match=r"palm\.stl"):
        bounding_boxes(with_palm_mesh(tmp_path / "palm.stl"))


def test_the_spheres_cover_the_joints_and_the_fingertips_but_not_the_table():
    kinematics = Kinematics(PROFILE)
    spheres = SelfFilter(PROFILE, kinematics).spheres(HOME, 0.08, ())
    poses = kinematics.link_poses(HOME, 0.08)

    def is_covered(point):
        return (np.linalg.norm(spheres[:, :3] - point, axis=1) <= spheres[:, 3]).any()

    assert all(is_covered(poses[link][:3, 3]) for link in ("forearm_link", "wrist_2_link", "palm"))
    assert is_covered(transform_points(poses[PROFILE.tool_frame], (0, 0.045, -0.001)))
    assert not is_covered((0.3, 0.3, 0.05))


@pytest.mark.slow
def test_the_planning_process_survives_a_cancel_and_its_own_death(monkeypatch):
    pytest.importorskip(installed_planner())
    monkeypatch.setattr("edge_vla_control.planning.process._SEND_TIMEOUT_S", 1)
    planning = PlanningProcess(PROFILE, ControlParameters(planning={"timeout_s": 120}), ())
    try:
        os.kill(planning._child.pid, signal.SIGSTOP)
        cancel = CancelToken()
        cancel.cancel()
        with pytest.raises(EdgeVlaError) as caught:
            planning.call(cancel, PrimitivePlanner.move_to_pose, AWAY, np.eye(4))
        assert caught.value.code is ErrorCode.CANCELLED
        os.kill(planning._child.pid, signal.SIGKILL)
        os.waitid(os.P_PID, planning._child.pid, os.WEXITED | os.WNOWAIT)
        plan = planning.call(CancelToken(), PrimitivePlanner.home, AWAY)
        assert plan.trajectory.end_rad == pytest.approx(HOME)

        os.kill(planning._child.pid, signal.SIGSTOP)
        with pytest.raises(EdgeVlaError, match="took no request"):
            planning.call(CancelToken(), PrimitivePlanner.move_to_pose, AWAY, np.zeros(10**6))
    finally:
        planning.close()


def test_the_planning_process_ends_with_a_parent_that_is_killed():
    pytest.importorskip(installed_planner())
    parent = (
        "import os, signal\n"
        "from edge_vla_control.planning.process import *\n"
        "from edge_vla_description.profile import load_robot_profile\n"
        "planning = PlanningProcess(load_robot_profile('ur5'), ControlParameters(), ())\n"
        "os.kill(os.getpid(), signal.SIGKILL)"
    )
    # The child shares the parent's output, which therefore ends only when both have gone.
    ended = subprocess.run([sys.executable, "-c", parent], capture_output=True, timeout=180)
    assert ended.returncode == -signal.SIGKILL
