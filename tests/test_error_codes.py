"""Provokes each error code with a real fault, and checks that its message explains the cause."""

import importlib

import pytest
from mock_cell import mock_cell
from provocations import MODULES, SCENARIOS

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import Outcome

for module in MODULES:  # They register their scenarios.
    importlib.import_module(module)


@pytest.fixture(scope="module")
def cell():
    with mock_cell() as cell:
        yield cell


@pytest.mark.parametrize(("scenario", "code", "words", "moves"), SCENARIOS)
def test_the_code_reaches_the_caller(cell, scenario, code, words, moves):
    cell.reset()
    ending = scenario(cell)
    assert ErrorCode(ending.code) is code, ending.message
    assert words in ending.message
    assert bool(cell.world.robot.commands) is moves
    assert (getattr(ending, "outcome", None) is Outcome.DONE) is (code is ErrorCode.OK)


def test_every_code_has_a_scenario():
    assert {each.values[1] for each in SCENARIOS} == set(ErrorCode)
