"""Putting things back where the memory saw them."""

from dataclasses import replace

import numpy as np
import pytest
from remembered_things import cube
from toy_table import BALL, CUBE, step

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.result import Outcome


def test_put_it_back_works_as_an_instruction_even_after_a_restart(start):
    robot = start()
    assert robot.do("put it back").code is ErrorCode.NOT_FOUND
    robot.do()
    robot = start(robot.table)
    assert robot.do("put it back where it was", dry_run=True).outcome is Outcome.PLANNED
    assert robot.table.at(CUBE) == (0.6, 0.1)
    assert robot.do("Put it back where it was.").outcome is Outcome.DONE
    assert robot.table.at(CUBE) == (0.4, -0.2)


def test_a_thing_is_followed_from_one_call_to_the_next(start):
    robot = start()
    robot.call("pick", {"thing": "the blue cube"})
    assert "I picked it up" in robot.ask("where was the blue cube?").message
    assert robot.call("put_back").ok
    assert (robot.table.held, robot.table.at(BALL)) == (None, (0.4, 0.0))
    robot.call("pick", {"thing": "the blue cube"})
    robot.call("place", {"target": "the white card"})
    assert robot.call("put_back").ok
    assert robot.table.at(BALL) == (0.4, 0.0)


def test_undoing_a_task_reverses_each_of_its_moves(start):
    robot = start()
    into_the_gap = replace(step(object_id=BALL), relation=Relation.AT_PLACE_OF, spot_m=(0.4, -0.2))
    robot.table.steps = (step(), into_the_gap)
    assert robot.do().outcome is Outcome.DONE
    assert robot.do("put the red cube back").code is ErrorCode.NO_ROOM
    assert robot.do("put everything back").outcome is Outcome.DONE
    assert (robot.table.at(CUBE), robot.table.at(BALL)) == ((0.4, -0.2), (0.4, 0.0))


@pytest.mark.parametrize("words", ["put it back", "put the red cube back", "put everything back"])
def test_a_turn_in_place_is_turned_back_though_the_thing_looks_the_same(start, words):
    robot = start()
    robot.do()
    assert robot.call("place", {"thing": "the red cube", "turn_deg": 90}).ok
    robot = start(robot.table)
    (back,) = (result := robot.do(words)).steps
    assert (result.outcome, robot.table.at(CUBE)) == (Outcome.DONE, (0.6, 0.1))
    assert np.degrees(back.turn_rad) == pytest.approx(-90)
    assert robot.table.tool_yaw_rad == pytest.approx(0)


def test_what_a_person_moved_goes_back_too(start):
    robot = start()
    robot.call("describe_scene")
    assert "anywhere else" in robot.do("put the blue cube back").message
    assert robot.do("put the white card back").code is ErrorCode.NOT_GRASPABLE
    robot.table.put(BALL, 0.5, 0.3)
    assert robot.call("put_back", {"thing": "the blue cube"}).ok
    assert robot.table.at(BALL) == (0.4, 0.0)


def test_another_thing_in_the_place_of_the_one_last_moved_is_left_alone(start):
    robot = start()
    robot.do()
    robot.table.put(CUBE, 0.6, 0.1, "green")
    robot.table.skills.clear()
    assert (robot.do("put it back").code, robot.table.skills) == (ErrorCode.NOT_FOUND, [])


def test_a_thing_does_not_go_back_onto_what_has_gone(start):
    robot = start()
    robot.table.things[CUBE] = cube(CUBE, "red", 0.4, 0.0, bottom=0.04, support_id=BALL)
    robot.do()
    del robot.table.things[BALL]
    assert "no longer there" in robot.do("put it back").message
