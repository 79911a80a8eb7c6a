"""The four nodes put things on a shelf that nobody declared, and take them off again."""

from dataclasses import replace

import pytest
from mock_cell import CUBE, mock_cell
from synthetic_furniture import shelf

# isort: split
from control_scenes import on_surface, scene_of, step_of, thing

from edge_vla_agent.executive.verification import placement_flaw
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.errors import ErrorCode
from edge_vla_common.scene_analysis.surfaces import onto
from edge_vla_common.types.scene import SupportSurface

BOARD_Z_M = 0.14


@pytest.fixture
def cell():
    with mock_cell() as cell:
        cell.reset()
        cell.world.solids = [CUBE, *shelf()]
        yield cell


def lands_at(world, **pose):
    """Say where the cube comes to rest when it is next released, since nothing falls here."""

    def land():
        world.solids[0] = replace(world.solids[0], **pose)

    world.after_release = land


@pytest.mark.slow
def test_a_cube_goes_onto_the_shelf_and_back_to_the_table(cell):
    world = cell.world
    lands_at(world, bottom=BOARD_Z_M)
    result = cell.client.execute("put the red cube on the shelf")
    assert (result.code, result.message) == (ErrorCode.OK, '"red cube" is on the shelf.')
    assert world.solids[0].at == pytest.approx((0.68, 0.22), abs=0.06)

    (cube,) = cell.client.observe().entities
    lands_at(world, bottom=0.0)
    result = cell.client.call("place", {"thing": cube.id, "target": "the table"})
    assert result.code is ErrorCode.OK, result.message
    assert [each.surface for each in cell.client.observe().entities] == ["table"]


def test_a_cube_under_the_board_is_not_verified_as_on_it():
    board = SupportSurface(
        name="shelf", z_m=0.2, outline_m=thing(2, (0.6, 0), (0.2,) * 3).footprint_m
    )
    below = scene_of(thing(1, (0.6, 0.0)), surfaces=[board])
    step = onto(step_of(target_id=0), board, below)
    assert placement_flaw(step, below, Tolerances()) == '"box" is not on the shelf'
    above = replace(below, entities=(on_surface(below.entities[0], board),))
    assert placement_flaw(step, above, Tolerances()) is None
