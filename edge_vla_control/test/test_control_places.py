"""Placing in an area, at a gap and with a turn, judged by the poses that the arm reaches."""

from dataclasses import replace

import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip(installed_planner())

import numpy as np
from control_rig import Rig
from control_scenes import WALL_M, card, scene_of, step_of, thing
from shapely.geometry import Point, box

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import invert
from edge_vla_common.scene_analysis import areas
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Area, Relation
from edge_vla_control.planning.transit_planner import TransitPlanner

HERE = (0.45, -0.2)
BAR = thing(1, HERE, (0.05, 0.13, 0.04))


def to(spot_m, relation=Relation.DIRECTION, shape=None, **fields):
    area = areas.area_of(shape or areas.around(spot_m), [spot_m])
    return replace(step_of(relation=relation, target_id=0), area=area, **fields)


def placed(step, *entities, **parameters):
    rig, scene = Rig(**parameters), scene_of(*entities)
    primitives = (MotionPrimitive.PICK, MotionPrimitive.PLACE)
    pick, place = (rig.run(each, scene, step, continues=True) for each in primitives)
    return scene.entity(1).moved(place.reached_tool_to_base @ invert(pick.reached_tool_to_base))


def refusal(step, *entities):
    rig = Rig()
    with pytest.raises(EdgeVlaError) as caught:
        rig.run(MotionPrimitive.PICK, scene_of(*entities), step)
    assert not rig.robot.commands
    return caught.value


@pytest.mark.parametrize("turn_deg", [25, -90, 180])
def test_a_thing_is_turned_in_its_own_place(turn_deg):
    bar = placed(to(HERE, Relation.IN_PLACE, turn_rad=np.radians(turn_deg)), BAR)
    assert bar.center_m[:2] == pytest.approx(HERE, abs=0.002)
    assert np.cos(bar.yaw_rad - np.radians(turn_deg)) > np.cos(np.radians(1))


@pytest.mark.parametrize("turn_deg", [130, -130])
def test_the_grasp_is_one_from_which_a_limited_wrist_can_make_the_turn(monkeypatch, turn_deg):
    reach = TransitPlanner.reach

    def limited(self, pose, start_rad):
        postures = reach(self, pose, start_rad)
        return [each for each in postures if np.cos(each[-1] - self.home_rad[-1]) > -0.9]

    monkeypatch.setattr(TransitPlanner, "reach", limited)
    for yaw in (0.0, np.pi / 3, -np.pi / 3):
        bar = thing(1, HERE, (0.05, 0.13, 0.04), yaw=yaw)
        turned = placed(to(HERE, Relation.IN_PLACE, turn_rad=np.radians(turn_deg)), bar)
        assert np.cos(turned.yaw_rad - yaw - np.radians(turn_deg)) > np.cos(np.radians(1))


def test_a_shifted_thing_keeps_its_heading_and_stays_in_its_bin():
    container = thing(2, HERE, (0.25, 0.25, 0.04), "bin")
    bar = placed(
        to((0.48, -0.2)), thing(1, HERE, (0.05, 0.1, 0.04), yaw=0.3, on=container), container
    )
    pose = (*bar.center_m[:2], bar.bottom_z_m, bar.yaw_rad / 10)
    assert pose == pytest.approx((0.48, -0.2, WALL_M + 0.002, 0.03), abs=0.002)


def test_a_turn_goes_with_an_ordinary_placement():
    bar = placed(replace(step_of(), turn_rad=1.0), BAR, card(2, (0.55, 0.2)))
    assert (*bar.center_m[:2], bar.yaw_rad) == pytest.approx((0.55, 0.2, 1.0), abs=0.01)


@pytest.mark.parametrize(
    ("step", "code", "cause"),
    [
        (to(HERE, Relation.IN_PLACE, turn_rad=np.pi / 2), ErrorCode.NO_ROOM, "once it is turned"),
        (to((0.5, -0.2)), ErrorCode.NO_ROOM, "no room"),
        (to((0.45, -0.5)), ErrorCode.NO_ROOM, "camera's view"),
        (to(HERE, turn_rad=np.nan), ErrorCode.INVALID_INPUT, "not usable"),
        (replace(to(HERE), area=None), ErrorCode.INVALID_INPUT, "needs an area"),
        (replace(to(HERE), area=Area(outlines_m=(((0, 0),),))), ErrorCode.INVALID_INPUT, "corners"),
    ],
)
def test_an_impossible_place_is_refused_with_the_reason(step, code, cause):
    error = refusal(step, BAR, thing(2, (0.535, -0.2), (0.05, 0.05, 0.04)))
    assert (error.code, cause in error.message) == (code, True), error.message


def test_a_region_that_is_partly_out_of_reach_ends_at_its_nearest_reachable_spot():
    corner, cube = box(0.55, 0.1, 0.8, 0.4), thing(1, HERE, (0.05,) * 3)
    cube = placed(
        to((0.77, 0.35), Relation.REGION, corner), cube, workspace={"max_m": (0.66, 1.5, 1.5)}
    )
    assert box(0.62, 0.27, 0.661, 0.4).contains(Point(cube.center_m[:2]))


@pytest.mark.parametrize("gap_m", [0.0, 0.12])
def test_a_stated_gap_is_left_on_the_side_that_the_area_names(gap_m):
    target, side = thing(2, (0.5, 0.1), yaw=0.4), np.array([0.0, 1.0])
    area = areas.area_of(areas.sector(np.zeros(2), side, 15, 1.0), [0.1 * side])
    bar = placed(replace(step_of(relation=Relation.LEFT_OF), area=area, gap_m=gap_m), BAR, target)
    assert bar.outline.distance(target.outline) == pytest.approx(max(gap_m, 0.005), abs=0.002)
    assert bar.center_m[1] > 0.15


def test_a_forbidden_place_is_kept_clear():
    forbidden = box(0.0, -1.0, 1.0, 0.12)
    step = replace(step_of(relation=Relation.NEAR), avoid_m=areas.area_of(forbidden, ()).outlines_m)
    assert not placed(step, BAR, thing(2, (0.5, 0.1))).outline.intersects(forbidden)
    assert "ruled out" in refusal(step, BAR, thing(2, (0.5, -0.05))).message
