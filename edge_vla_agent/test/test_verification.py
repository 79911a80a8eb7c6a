from dataclasses import replace

import numpy as np
import pytest
from toy_table import CUBE, MAT, mat, scene_of, step, thing

from edge_vla_agent.executive.verification import is_perched, placement_flaw
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import EntityKind

BIN = thing(MAT, 0.5, 0, side=0.18, height=0.05, kind=EntityKind.CONTAINER)


@pytest.mark.parametrize(
    ("relation", "target", "cube", "holds"),
    [
        (Relation.ON, mat(0.5, 0), thing(CUBE, 0.5, 0.04), True),
        (Relation.ON, mat(0.5, 0), thing(CUBE, 0.5, 0.06), False),
        (Relation.ON, mat(0.5, 0), thing(CUBE, 0.5, 0, bottom=0.05), False),
        (Relation.ON, mat(0.5, 0), thing(CUBE, 0.5, 0, visible_fraction=0), False),
        (Relation.IN, BIN, thing(CUBE, 0.5, 0.02), True),
        (Relation.IN, BIN, thing(CUBE, 0.5, 0.08, bottom=0.05), False),
        (Relation.IN, BIN, thing(CUBE, 0.5, 0.12), False),
        (Relation.NEAR, mat(0.5, 0), thing(CUBE, 0.5, 0.09), True),
        (Relation.NEAR, mat(0.5, 0), thing(CUBE, 0.5, 0.11), False),
        (Relation.NEAR, mat(0.5, 0), thing(CUBE, 0.5, 0.04), False),
        (Relation.RIGHT_OF, mat(0.5, 0), thing(CUBE, 0.5, 0.09), True),
        (Relation.LEFT_OF, mat(0.5, 0), thing(CUBE, 0.5, 0.09), False),
        (Relation.LEFT_OF, mat(0.5, 0), thing(CUBE, 0.5, -0.09), True),
        (Relation.LEFT_OF, mat(0.5, 0), thing(CUBE, 0.59, -0.01), False),
    ],
)
def test_relations(relation, target, cube, holds):
    flaw = placement_flaw(step(relation=relation), scene_of(cube, target), Tolerances())
    assert (flaw is None) == holds


def test_a_lying_bottle_is_judged_by_its_height_and_not_its_length():
    standing = thing(CUBE, 0.3, 0, side=0.04, height=0.15)
    lying = replace(standing, rotation=np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]]))
    on_the_rim = scene_of(thing(CUBE, 0.5, 0, height=0.09), BIN)
    assert is_perched(step(relation=Relation.IN), lying, on_the_rim, Tolerances())
    assert not is_perched(step(relation=Relation.IN), standing, on_the_rim, Tolerances())
