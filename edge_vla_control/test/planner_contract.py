"""The tests that every planner passes. Subclass it, with a ``planner`` fixture for the UR5."""

import numpy as np
import pytest

from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.planning.planner import CollisionWorld
from edge_vla_control.planning.transit_planner import is_straight
from edge_vla_description.profile import load_robot_profile

PROFILE = load_robot_profile("ur5")
KINEMATICS = Kinematics(PROFILE)
HOME = np.array(PROFILE.home_rad)


def solid(size, at, shape=Shape.BOX):
    return Solid(shape, np.array(size, dtype=float), transform_from_rpy(at, (0, 0, 0)))


def world(*obstacles, opening_m=0.08, load=()):
    return CollisionWorld(obstacles=obstacles, opening_m=opening_m, load=load)


TABLE = solid((4, 4, 0.1), (0, 0, -0.045))


def joints_at(planner, *tip_m):
    pan = np.arctan2(tip_m[1], tip_m[0]) - 0.2
    seed = np.array([pan, -1.3, 1.9, -2.2, -1.57, pan - np.pi])
    joints = planner.solve_ik(pointing_down(np.array(tip_m), 0.0), seed)
    assert joints is not None
    return joints


class PlannerContract:
    def test_forward_kinematics_agree_with_the_guard(self, planner):
        for joints in HOME + np.random.default_rng(1).uniform(-1, 1, (5, 6)):
            assert planner.tool_pose(joints) == pytest.approx(
                KINEMATICS.tool_pose(joints), abs=1e-6
            )

    def test_inverse_kinematics_reach_the_pose(self, planner):
        wanted = pointing_down(np.array([0.5, 0.1, 0.05]), 0.0)
        assert KINEMATICS.tool_pose(joints_at(planner, 0.5, 0.1, 0.05)) == pytest.approx(
            wanted, abs=1e-3
        )

    def test_a_pose_out_of_reach_has_no_solution(self, planner):
        assert planner.solve_ik(pointing_down(np.array([2.0, 0, 0.1]), 0.0), HOME) is None

    def test_obstacles_may_touch_each_other_and_the_base(self, planner):
        planner.set_world(world(TABLE, solid((0.1,) * 3, (0.6, -0.3, 0))))
        assert planner.is_free(HOME[None])

    @pytest.mark.parametrize("shape", Shape)
    def test_a_new_world_replaces_the_old(self, planner, shape):
        state = joints_at(planner, 0.5, 0, 0.05)[None]
        planner.set_world(world(solid((0.2, 0.2, 0.1), (0.5, 0, 0.05), shape)))
        assert not planner.is_free(state)
        planner.set_world(world(solid((0.2, 0.2, 0.1), (0.5, 0.4, 0.05), shape)))
        assert planner.is_free(state)

    def test_the_fingers_opening_counts(self, planner):
        cube, state = solid((0.04,) * 3, (0.5, 0, 0.05)), joints_at(planner, 0.5, 0, 0.05)[None]
        planner.set_world(world(cube, opening_m=0.06))
        assert planner.is_free(state)
        planner.set_world(world(cube, opening_m=0.02))
        assert not planner.is_free(state)

    def test_the_load_hits_obstacles_but_not_the_gripper(self, planner):
        # The two solids overlap, and only the second reaches the table.
        load = (solid((0.05,) * 3, (0.01, 0, -0.02)), solid((0.05, 0.05, 0.16), (0, 0, 0.07)))
        planner.set_world(world(TABLE, opening_m=0.02, load=load))
        low, high = joints_at(planner, 0.5, 0, 0.14), joints_at(planner, 0.5, 0, 0.17)
        assert planner.is_free(high[None])
        assert not planner.is_free(low[None])
        planner.set_world(world(TABLE))
        assert planner.is_free(low[None])

    def test_the_arm_may_not_hit_itself(self, planner):
        planner.set_world(world())
        assert not planner.is_free(np.array([[0.0, -1.5, 3.0, 0.0, 0.0, 0.0]]))

    def test_a_wall_between_two_states_is_found_and_avoided(self, planner):
        ends = np.array([joints_at(planner, 0.5, y, 0.05) for y in (-0.25, 0.25)])
        planner.set_world(world(TABLE, solid((0.3, 0.01, 0.2), (0.55, 0, 0.1))))
        assert all(planner.is_free(end[None]) for end in ends)
        assert not planner.is_free(ends)
        path = planner.free_path(*ends)
        assert path[[0, -1]] == pytest.approx(ends, abs=1e-6)
        assert planner.is_free(path)

    def test_a_goal_in_collision_has_no_path(self, planner):
        planner.set_world(world(solid((0.2, 0.2, 0.1), (0.5, 0, 0.05))))
        assert planner.free_path(HOME, joints_at(planner, 0.5, 0, 0.05)) is None

    def test_a_straight_path_is_straight(self, planner):
        planner.set_world(world())
        goal = pointing_down(np.array([0.5, 0, 0.13]), 0.0)
        path = planner.straight_path(joints_at(planner, 0.5, 0, 0.05), goal)
        assert len(path) >= 9
        assert is_straight(path, goal, KINEMATICS)

    def test_a_line_out_of_reach_is_not_taken_for_whole(self, planner):
        planner.set_world(world())
        goal = pointing_down(np.array([1.5, 0, 0.05]), 0.0)
        path = planner.straight_path(joints_at(planner, 0.5, 0, 0.05), goal)
        assert path is None or not is_straight(path, goal, KINEMATICS)
