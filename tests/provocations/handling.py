"""Grasps and placements that go wrong, of which none may count as done."""

from dataclasses import replace

import pytest
from mock_cell import CARD, CUBE, MOVE

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import Outcome
from provocations import provokes


def shift_the_cube(world):
    x, y = world.solids[0].at
    world.solids[0] = replace(CUBE, at=(x + 0.05, y))


@provokes(ErrorCode.OK, "missed", moves=True)
def a_cube_that_moves_once_as_the_fingers_close_is_found_again(cell):
    def once():
        cell.world.before_closing = lambda: None
        shift_the_cube(cell.world)

    cell.world.before_closing = once
    with cell.configured("agent", {"max_retries": 1}):
        result = cell.client.execute(MOVE)
    assert (result.outcome, result.retries) == (Outcome.DONE, 1), result.message
    assert cell.world.solids[0].at == pytest.approx(CARD.at, abs=0.02)
    return result


@provokes(ErrorCode.EMPTY_GRASP, "missed", moves=True)
def a_cube_that_moves_at_every_try(cell):
    cell.world.before_closing = lambda: shift_the_cube(cell.world)
    with cell.configured("agent", {"max_retries": 1}):
        result = cell.client.execute(MOVE)
    assert (result.outcome, result.retries) == (Outcome.FAILED, 1), result.message
    return result


@provokes(ErrorCode.OBJECT_DROPPED, "dropped", moves=True)
def a_cube_that_slips_out(cell):
    cell.world.once_carrying = cell.world.let_go
    result = cell.client.execute(MOVE)
    assert not cell.arm.holding
    assert (result.moved, len(result.touched), result.drops) == ((), 1, 1)
    return result


@provokes(ErrorCode.HAND_FULL, moves=True)
def putting_back_what_a_person_handed_over(cell):
    cell.world.held, cell.world.robot.object_width_m = CUBE, 0.05
    assert cell.manipulate("close").arm.holding
    return cell.manipulate("put_back")


@provokes(ErrorCode.NOT_VERIFIED, "looked again", moves=True)
def a_cube_that_bounces_off_its_target(cell):
    world = cell.world
    world.after_release = lambda: world.solids.__setitem__(0, replace(CUBE, at=(0.55, 0.03)))
    return cell.client.execute(MOVE)


@provokes(ErrorCode.ENTITY_LOST, "no longer see", moves=True)
def a_cube_that_is_taken_away(cell):
    cell.world.before_closing = lambda: cell.world.solids.remove(CUBE)
    with cell.configured("agent", {"max_retries": 1}):
        return cell.client.execute(MOVE)


@provokes(ErrorCode.HAND_EMPTY)
def putting_back_nothing(cell):
    return cell.manipulate("put_back")
