"""A thing that is out of view counts as inside its container only if it cannot be elsewhere."""

from dataclasses import replace

import pytest
from toy_agent import ToyAgent
from toy_table import BALL, CUBE, MAT, ToyTable, scene_of, step, thing

from edge_vla_agent.executive.hidden_inside import doubt
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.result import Outcome
from edge_vla_common.types.scene import EntityKind

IN = step(relation=Relation.IN)
CYCLE = ["pick", "place", "home"]


def container(y=0.4, side=0.08, height=0.08):
    return thing(MAT, 0.5, y, side=side, height=height, kind=EntityKind.CONTAINER)


def die(x=0.3, y=-0.2, bottom=0.0, entity_id=CUBE, side=0.016, height=0.016):
    return thing(entity_id, x, y, side=side, height=height, bottom=bottom)


MUG, TWIN = container(), die(0.3, 0.1, entity_id=BALL)


@pytest.mark.parametrize(
    ("target", "released", "words"),
    [
        (MUG, die(0.5, 0.4, 0.05), None),
        (MUG, die(0.5, 0.4, 0.075), "bounced out"),
        (MUG, die(0.54, 0.4, 0.05), "bounced out"),
        (container(y=0.0), die(0.5, 0.0, 0.05), "could not hide"),
        (container(0.2, 0.25, 0.02), die(0.5, 0.2, 0.005, side=0.02, height=0.003), "not hide"),
        (container(0.25, 0.18), die(0.5, 0.25, 0.005, side=0.025, height=0.025), "not hide"),
        (container(side=0.25), die(0.5, 0.45, 0.005), "could not hide"),
        (container(side=0.25), die(0.5, 0.3, 0.005), None),
    ],
    ids=["mug", "high", "on the rim", "floor in view", "tray", "bin", "far side", "near side"],
)
def test_it_must_be_let_go_below_the_rim_where_the_wall_can_hide_it(target, released, words):
    side_m, _, height_m = released.size_m
    before = scene_of(die(side=side_m, height=height_m), target)
    found = doubt(IN, released, before, scene_of(target), Tolerances())
    assert words in found if words else found is None


@pytest.mark.parametrize(
    ("bottom_m", "after", "is_inside"),
    [
        (0.0, [MUG, TWIN], True),
        (0.0, [container(height=0.096), TWIN], False),
        (0.0, [MUG, TWIN, die(0.6, 0.4, entity_id=9)], False),
        (0.0, [MUG, TWIN, die(entity_id=9)], False),
        (0.016, [MUG, TWIN, die(entity_id=9)], True),
        (0.0, [MUG, die(0.6, 0.4, entity_id=BALL)], False),
        (0.0, [MUG, die(0.3, 0.1, entity_id=BALL, height=0.032)], False),
    ],
    ids=["no change", "perched", "beside", "old place", "uncovered", "twin's id", "on the twin"],
)
def test_nothing_may_contradict_it(bottom_m, after, is_inside):
    before = scene_of(die(bottom=bottom_m), MUG, TWIN)
    found = doubt(IN, die(0.5, 0.4, 0.05), before, scene_of(*after), Tolerances())
    assert (found is None) == is_inside


@pytest.fixture
def table():
    table = ToyTable()
    table.things, table.steps = {CUBE: die(), MAT: MUG, BALL: TWIN}, (IN,)
    table.after[MotionPrimitive.PLACE] = [lambda: table.things.pop(CUBE)]
    return table


def do(table):
    return ToyAgent(table=table).call("execute_instruction", {"instruction": "do it"})


def test_a_die_that_is_let_go_deep_in_a_mug_is_done_and_said_to_be_unseen(table):
    result = do(table)
    assert (result.outcome, table.skills) == (Outcome.DONE, CYCLE)
    assert "wall hides the bottom" in result.message


def test_a_die_that_vanishes_from_above_the_rim_ends_the_whole_goal(table):
    table.release_z_m = 0.1
    table.steps = (replace(IN, batch=1), replace(IN, object_id=BALL, batch=1))
    result = do(table)
    assert (result.code, table.skills) == (ErrorCode.NOT_VERIFIED, CYCLE)
    assert "may have bounced out" in result.message


def test_a_die_that_was_seen_inside_may_roll_out_of_view(table):
    table.release_z_m = 0.1
    table.after[MotionPrimitive.PLACE] = [lambda: table.things.update({CUBE: die(0.5, 0.373)})]
    table.before["observe"] = [None, None, lambda: table.things.pop(CUBE)]
    result = do(table)
    assert (result.outcome, "wall hides the bottom" in result.message) == (Outcome.DONE, True)
