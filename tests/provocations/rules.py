"""A goal that a site's rule forbids. `test_rules_matrix` tries every caller on every rule."""

import tempfile
from pathlib import Path

from mock_cell import MOVE, faithful
from rule_checks import write_rules, zone

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import Outcome
from provocations import provokes


@provokes(ErrorCode.RULE_VIOLATED, "Rule 'never_move' in ")
def a_cube_in_a_region_where_nothing_may_be_moved(cell):
    with tempfile.TemporaryDirectory() as folder:
        rules = write_rules(Path(folder), never_move={"zone": zone((0.4, -0.2, 0), (0.5, 0, 0.1))})
        with cell.configured("agent", {"rules": rules}):
            result = cell.client.execute(MOVE)
    assert result.outcome is Outcome.REFUSED
    return result


@provokes(ErrorCode.NEEDS_CONFIRMATION, "Rule 'never_move' forbids moving 'the red cueb'")
def a_cube_that_a_misspelt_rule_might_mean(cell):
    def reply(asked):
        if "Name each thing" in asked.text:
            return {"1": "red cube", "2": "red cube"}
        return {"things": []} if "Description:" in asked.text else faithful(asked)

    cell.model.script = [reply]
    with tempfile.TemporaryDirectory() as folder:
        rules = write_rules(Path(folder), never_move={"thing": "the red cueb"})
        with cell.configured("agent", {"rules": rules}):
            result = cell.client.execute(MOVE)
    assert result.outcome is Outcome.QUESTION, result.message
    return result
