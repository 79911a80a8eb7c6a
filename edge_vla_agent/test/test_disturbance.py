"""A neighbour that the arm has disturbed ends the goal, however it was seen before."""

from dataclasses import replace

import numpy as np
import pytest
from toy_agent import ToyAgent
from toy_table import BALL, CUBE, scene_of, step, thing

from edge_vla_agent.executive.disturbance import disturbed
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Task
from edge_vla_common.types.result import Outcome

DO = ("execute_instruction", {"instruction": "do it"})


def half_hidden(entity_id, x, y, top_m=0.04, seed=0):
    xy_m = np.add((x, y), np.random.default_rng(seed).uniform(-0.02, 0.02, (300, 2)))
    points_m = np.column_stack([xy_m, np.full(len(xy_m), top_m)])
    return replace(thing(entity_id, x, y, height=top_m), points_m=points_m, visible_fraction=0.6)


@pytest.mark.parametrize(
    ("now", "count"),
    [
        (half_hidden(BALL, 0.45, -0.2, seed=1), 0),
        (half_hidden(9, 0.45, -0.2, seed=1), 0),
        (half_hidden(9, 0.45, -0.2, top_m=0.09), 0),
        (half_hidden(BALL, 0.48, -0.2), 1),
        (half_hidden(9, 0.45, -0.2, top_m=0.02), 1),
    ],
    ids=["still", "renumbered", "covered", "pushed", "sunk"],
)
def test_a_half_hidden_neighbour_is_followed_by_its_surface(now, count):
    before = scene_of(thing(CUBE, 0.4, -0.2), half_hidden(BALL, 0.45, -0.2))
    after = scene_of(thing(CUBE, 0.6, 0.1), now)
    assert len(list(disturbed(step(), before, after, Tolerances()))) == count


@pytest.mark.parametrize(("y", "outcome"), [(-0.155, Outcome.DONE), (-0.12, Outcome.FAILED)])
def test_a_pick_is_not_done_if_a_touching_neighbour_has_moved(y, outcome):
    toy = ToyAgent()
    toy.table.steps = (step(Task.PICK),)
    toy.table.put(BALL, 0.4, -0.155)
    toy.table.after[MotionPrimitive.PICK] = [lambda: toy.table.put(BALL, 0.4, y)]
    assert toy.call(*DO).outcome is outcome


def test_a_drop_is_not_retried_if_anything_else_has_moved():
    toy = ToyAgent()

    def knock():
        toy.table.things[CUBE], toy.table.held = toy.table.held, None
        toy.table.put(BALL, 0.4, 0.1)
        raise EdgeVlaError(ErrorCode.OBJECT_DROPPED, "Slipped.")

    toy.table.before[MotionPrimitive.PLACE] = [knock]
    assert toy.call(*DO).outcome is Outcome.FAILED
    assert toy.table.skills.count("pick") == 1


def test_a_neighbour_that_the_hand_now_hides_has_not_moved():
    earlier = half_hidden(BALL, 0.45, -0.2)
    shown_m = earlier.points_m[earlier.points_m[:, 0] > 0.455]
    before = scene_of(thing(CUBE, 0.4, -0.2), earlier)
    after = scene_of(replace(earlier, points_m=shown_m, visible_fraction=0.3))
    assert not list(disturbed(step(), before, after, Tolerances()))


def test_a_pick_is_not_done_if_the_object_slips_during_the_look():
    toy = ToyAgent()
    toy.table.steps = (step(Task.PICK),)
    toy.table.put(BALL, 0.4, -0.155)
    toy.table.before["observe"] = [None, lambda: setattr(toy.table, "held", None)]
    assert toy.call(*DO).outcome is Outcome.FAILED
