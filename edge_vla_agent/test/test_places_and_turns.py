"""The skill `place` with positions and headings, and how the agent verifies areas and turns."""

from dataclasses import replace

import numpy as np
import pytest
from toy_agent import ToyAgent
from toy_table import BALL, CUBE, MAT, scene_of, step, thing

from edge_vla_agent.executive.verification import placement_flaw
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis import areas
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import EntityKind

START_M = np.array([0.4, -0.2])
CYCLE = ["pick", "place", "home"]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_VLA_STATE", str(tmp_path))
    return ToyAgent()


def shaped(toy, shape):
    """Give the cube another outline: a bar along y, or a disc."""
    cube = toy.table.things[CUBE]
    if shape == "bar":
        corners_m = (cube.footprint_m - START_M) * (0.5, 2.5) + START_M
        cube = replace(cube, footprint_m=corners_m, size_m=np.array([0.02, 0.1, 0.04]))
    elif shape == "disc":
        cube = replace(cube, footprint_m=np.array(areas.disc(START_M, 0.02).exterior.coords[:0:-1]))
    toy.table.things[CUBE] = cube


def pose(toy):
    cube = toy.table.things[CUBE]
    return pytest.approx((*cube.center_m[:2], np.degrees(cube.yaw_rad)), rel=0.04, abs=1e-4)


def place(toy, **arguments):
    return toy.call("place", {"thing": CUBE, **arguments})


def slip(toy, shift_m, turn_deg):
    def fault():
        cube = toy.table.things[CUBE]
        moved = areas.moved_to(cube, cube.center_m[:2] + shift_m, np.radians(turn_deg))
        toy.table.things[CUBE] = moved

    toy.table.after[MotionPrimitive.PLACE] = [fault]


def drop(toy, turn_deg):
    def fault():
        toy.table.release(START_M, np.radians(turn_deg))
        raise EdgeVlaError(ErrorCode.OBJECT_DROPPED, "It fell.")

    toy.table.before[MotionPrimitive.PLACE] = [fault]


def test_a_position_and_a_yaw_are_absolute(toy):
    shaped(toy, "bar")
    assert place(toy, position_m=[0.5, -0.1], yaw_deg=30).ok
    assert pose(toy) == (0.5, -0.1, -60)
    again = place(toy, position_m=[0.5, -0.1, 0.02], yaw_deg=210)
    assert (again.ok, again.output["moved"], toy.table.skills) == (True, [], CYCLE)
    assert "I moved nothing" in again.message


def test_an_offset_counts_from_where_a_held_thing_was_picked(toy):
    assert toy.call("pick", {"thing": CUBE}).ok
    assert toy.call("place", {"offset_m": [0.05, 0], "turn_deg": 30}).ok
    assert pose(toy) == (0.45, -0.2, 30)


def test_a_short_move_is_made(toy):
    assert place(toy, offset_m=[0.006, 0]).ok
    assert toy.table.skills == CYCLE


def test_a_position_is_in_a_container_or_on_an_object_only_where_one_is(toy):
    toy.table.things[MAT] = thing(MAT, 0.6, 0.1, side=0.18, kind=EntityKind.CONTAINER)
    positions = ([0.62, 0.1], [0.4, 0.0, 0.06], [0.4, 0.0])
    calls = [toy.call("place", {"thing": CUBE, "position_m": p}, dry_run=True) for p in positions]
    assert [each.output["steps"][0]["relation"] for each in calls] == ["in", "on", "at"]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"position_m": [0.5]},
        {"position_m": [500, 100]},
        {"position_m": [0.5, "0.1"]},
        {"position_m": [0.5, float("nan")]},
        {"position_m": [0.5, -0.1, 0.3]},
        {"position_m": [0.5, 0.1], "target": MAT},
        {"position_m": [0.5, 0.1], "relation": "behind"},
        {"offset_m": [0, 0]},
        {"yaw_deg": 10, "turn_deg": 10},
        {"turn_deg": 1000},
        {"target": MAT, "gap_m": 0.05},
        {"target": MAT, "relation": "near", "gap_m": -0.05},
        {"target": MAT, "relation": "between"},
        {"target": MAT, "relation": "between", "second_target": MAT},
    ],
)
def test_bad_arguments_move_nothing(toy, arguments):
    assert (place(toy, **arguments).code, toy.table.skills) == (ErrorCode.INVALID_INPUT, [])


def test_a_retry_neither_moves_nor_turns_twice(toy):
    shaped(toy, "bar")
    slip(toy, (0.02, 0), -20)
    result = place(toy, offset_m=[0, 0.05], turn_deg=90)
    assert (result.ok, result.output["retries"], pose(toy)) == (True, 1, (0.4, -0.15, 90))


def test_a_turn_that_the_wrist_made_but_the_thing_did_not_is_not_done(toy):
    shaped(toy, "bar")
    slip(toy, (0, 0), -8)
    toy.table.after[MotionPrimitive.PLACE] *= 3
    result = place(toy, turn_deg=45)
    assert result.code is ErrorCode.NOT_VERIFIED
    assert "off its heading" in result.message


@pytest.mark.parametrize(("shape", "turn_deg"), [("cube", 90), ("bar", 179), ("disc", 40)])
def test_a_turn_that_no_outline_shows_is_made_once_and_says_so(toy, shape, turn_deg):
    shaped(toy, shape)
    slip(toy, (0.02, 0), 0)
    result = place(toy, turn_deg=turn_deg)
    assert (result.ok, pose(toy)) == (True, (0.4, -0.2, turn_deg))
    assert "joint states" in result.message


def test_after_a_drop_a_turn_goes_on_only_if_the_outline_shows_it(toy):
    drop(toy, 30)
    assert place(toy, turn_deg=90).code is ErrorCode.NOT_VERIFIED
    toy.table.put(CUBE, *START_M)
    shaped(toy, "bar")
    drop(toy, 30)
    assert (place(toy, turn_deg=90).ok, pose(toy)) == (True, (0.4, -0.2, 90))


def test_a_skipped_step_resumes_its_turn_and_an_equal_one_turns_again(toy):
    shaped(toy, "bar")
    area = areas.area_of(areas.around(START_M), [START_M])
    turn = replace(step(relation=Relation.IN_PLACE), area=area, turn_rad=np.radians(40), batch=1)
    toy.table.steps = (turn, replace(step(object_id=BALL), batch=1), replace(turn, batch=2))
    slip(toy, (0, 0), -15)
    toy.table.before[MotionPrimitive.PICK] = [None, ErrorCode.NO_ROOM]
    assert toy.call("execute_instruction", {"instruction": "turn it twice"}).ok
    assert pose(toy) == (0.4, -0.2, 80)


def holds(placing, x, y, *others):
    scene = scene_of(thing(CUBE, x, y), thing(MAT, 0.5, 0), *others)
    return placement_flaw(placing, scene, Tolerances()) is None


def test_a_side_and_a_gap_are_measured_between_the_footprints():
    in_front = step(relation=Relation.IN_FRONT_OF)
    assert [holds(in_front, x, 0) for x in (0.555, 0.445, 0.6)] == [True, False, False]
    at_a_gap = replace(in_front, gap_m=0.06)
    assert [holds(at_a_gap, x, 0) for x in (0.6, 0.555, 0.61)] == [True, False, False]


def test_between_needs_both_targets_where_they_are_now():
    strip, middle_m = areas.between(thing(MAT, 0.5, 0), ball := thing(BALL, 0.5, 0.2))
    area = areas.area_of(strip, [middle_m], (0.5, 0))
    between = replace(step(relation=Relation.BETWEEN), area=area, second_target_id=BALL)
    assert holds(between, 0.5, 0.1, ball)
    assert not holds(between, 0.55, 0.1, ball)
    assert not holds(between, 0.5, 0.1, thing(BALL, 0.7, 0))
    assert not holds(between, 0.5, 0.1)


def test_a_footprint_that_reaches_into_a_forbidden_place_is_not_done():
    near = replace(step(relation=Relation.NEAR), avoid_m=(((0, 0.06), (1, 0.06), (0.5, 1)),))
    assert (holds(near, 0.5, -0.055), holds(near, 0.5, 0.055)) == (True, False)
