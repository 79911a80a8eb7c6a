"""MoveItPlanner on the real moveit_py where it imports, and on doubles of two of its releases."""

import contextlib
import ctypes
import os
import sys
from unittest import mock

import numpy as np
import pytest

pytest.importorskip("rclpy")

from planner_contract import PlannerContract

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.planning.moveit_installation import REQUIRED_PACKAGES
from edge_vla_control.planning.planner import CollisionWorld, load_planner
from edge_vla_description.profile import load_robot_profile

MODULE = "edge_vla_control.planning.moveit_planner"
VERSIONS = {"humble": "2.5.10", "jazzy": "2.12.4"}


@contextlib.contextmanager
def doubled(distribution, prefix, version=None, without=None, upgraded=None):
    """Install the double's modules, and an ament index that lists MoveIt's packages."""
    pytest.importorskip("roboplan")
    import moveit_double

    modules = moveit_double.modules(distribution, load_robot_profile("ur5"))
    with pytest.MonkeyPatch.context() as patch:
        for name, module in modules.items():
            patch.setitem(sys.modules, name, module)
        patch.delitem(sys.modules, MODULE, raising=False)
        patch.setattr(ctypes.pythonapi, "Py_IncRef", lambda _: None)  # The double may be freed.
        index = prefix / "share/ament_index/resource_index/packages"
        index.mkdir(parents=True)
        for package in set(REQUIRED_PACKAGES) - {without}:
            (index / package).touch()
            (prefix / "share" / package).mkdir()
            own = (upgraded or {}).get(package, version or VERSIONS[distribution])
            manifest = f"<package><version>{own}</version></package>"
            (prefix / "share" / package / "package.xml").write_text(manifest)
        others = "" if without else os.environ["AMENT_PREFIX_PATH"]
        patch.setenv("AMENT_PREFIX_PATH", f"{prefix}:{others}")
        try:
            yield
        finally:
            sys.modules.pop(MODULE, None)


def create():
    return load_planner("moveit", load_robot_profile("ur5"))


class TestMoveIt(PlannerContract):
    @pytest.fixture(scope="class", params=["installed", *VERSIONS])
    def planner(self, request, tmp_path_factory):
        if request.param == "installed":
            pytest.importorskip("moveit.planning", reason="moveit_py is not installed")
            yield create()
        else:
            with doubled(request.param, tmp_path_factory.mktemp("prefix")):
                yield create()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            {"version": "2.5.9", "upgraded": {"moveit_py": "2.5.10"}},
            "moveit_py is 2.5.10, but moveit_core is 2.5.9.*upgrades",
        ),
        ({"without": "moveit_planners_ompl"}, "needs the ROS package moveit_planners_ompl"),
    ],
)
def test_an_unfit_installation_is_refused(tmp_path, fault, message):
    with doubled("humble", tmp_path, **fault), pytest.raises(EdgeVlaError, match=message):
        create()


def test_a_source_build_that_calls_itself_2_5_9_is_accepted(tmp_path):
    with doubled("humble", tmp_path, version="2.5.9"):
        assert create().is_free(np.array([load_robot_profile("ur5").home_rad]))


def test_an_obstacle_that_moveit_drops_is_an_error(tmp_path):
    world = CollisionWorld(obstacles=(Solid(Shape.BOX, np.ones(3), np.eye(4)),), opening_m=0.05)
    with doubled("humble", tmp_path):
        planner = create()
        dropping = mock.patch("moveit_double.PlanningScene.apply_collision_object")
        with dropping, pytest.raises(EdgeVlaError, match="rejected an obstacle"):
            planner.set_world(world)
