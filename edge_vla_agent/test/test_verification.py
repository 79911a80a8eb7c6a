from dataclasses import replace

import numpy as np
import pytest
from toy_table import CUBE, MAT, mat, scene_of, step, thing

from edge_vla_agent.executive.disturbance import has_left, is_mistaken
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


def test_a_wedge_has_not_moved_when_only_its_box_is_fitted_along_its_other_side():
    wedge_m = np.array([(0.4, -0.045), (0.6, 0.0), (0.4, 0.045)])
    before, after = (replace(thing(CUBE, 0.5, y), footprint_m=wedge_m) for y in (-0.007, 0.007))
    assert not has_left(before, scene_of(after), Tolerances())
    pushed = replace(after, footprint_m=wedge_m + np.array([0, 0.014]))
    assert has_left(before, scene_of(pushed), Tolerances())


def test_a_bystander_that_gets_a_dropped_things_id_is_not_taken_for_it():
    before = scene_of(thing(CUBE, 0.4, -0.2), thing(7, 0.5, 0.1))
    assert is_mistaken(step(), before, scene_of(thing(CUBE, 0.5, 0.1)))
    assert not is_mistaken(step(), before, scene_of(thing(CUBE, 0.5, 0.06), thing(7, 0.5, 0.1)))


def test_a_lying_bottle_is_judged_by_its_height_and_not_its_length():
    standing = thing(CUBE, 0.3, 0, side=0.04, height=0.15)
    lying = replace(standing, rotation=np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]]))
    on_the_rim = scene_of(thing(CUBE, 0.5, 0, height=0.09), BIN)
    assert is_perched(step(relation=Relation.IN), lying, on_the_rim, Tolerances())
    assert not is_perched(step(relation=Relation.IN), standing, on_the_rim, Tolerances())


def block(x, y, size, bottom=0.0, entity_id=CUBE, **more):
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * size[:2] / 2 + (x, y)
    return replace(
        thing(entity_id, x, y, height=size[2], bottom=bottom, **more),
        size_m=np.array(size),
        footprint_m=corners,
        points_m=np.column_stack([corners, np.full(4, bottom + size[2])]),
    )


@pytest.mark.parametrize(
    ("before", "after", "perched"),
    [
        ((0.15, 0.04, 0.04), (0.04, 0.04, 0.155), False),
        ((0.04, 0.04, 0.15), (0.15, 0.04, 0.045), False),
        ((0.04, 0.04, 0.22), (0.22, 0.04, 0.09), True),
        ((0.22, 0.04, 0.04), (0.22, 0.04, 0.08), True),
    ],
    ids=["stood up", "toppled", "toppled across the rim", "sags across the rim"],
)
def test_a_thing_in_a_bin_is_judged_in_its_present_pose(before, after, perched):
    scene = scene_of(block(0.5, 0, after), BIN)
    assert (
        is_perched(step(relation=Relation.IN), block(0.3, 0, before), scene, Tolerances())
        == perched
    )


def test_a_thing_beside_the_handle_is_not_in_a_mug():
    body = thing(MAT, 0.5, 0, side=0.08, height=0.08, kind=EntityKind.CONTAINER)
    mug = replace(body, footprint_m=np.insert(body.footprint_m, 3, (0.5, 0.09), axis=0))
    flaws = [
        placement_flaw(
            step(relation=Relation.IN), scene_of(thing(CUBE, 0.5, y, side=0.015), mug), Tolerances()
        )
        for y in (0.02, 0.055)
    ]
    assert [each is None for each in flaws] == [True, False]


def test_a_thing_with_one_end_on_the_table_is_not_on_its_target():
    scene = scene_of(
        thing(CUBE, 0.5, 0.03, support_id=MAT), thing(MAT, 0.5, 0, side=0.1, height=0.02)
    )
    assert placement_flaw(step(), scene, Tolerances())


@pytest.mark.parametrize(
    ("after", "left"),
    [
        (block(0.5, 0.03, (0.04, 0.12, 0.12)), False),
        (block(0.5, -0.015, (0.04, 0.03, 0.12)), False),
        (block(0.5, 0.015, (0.04, 0.06, 0.12)), True),
        (block(0.5, 0.06, (0.04, 0.05, 0.12), visible_fraction=0.7), True),
        (block(0.5, 0.03, (0.04, 0.12, 0.06)), True),
    ],
    ids=["uncovered", "split", "pushed", "pushed and half hidden", "toppled"],
)
def test_a_new_measurement_is_told_from_a_move(after, left):
    assert has_left(block(0.5, 0, (0.04, 0.06, 0.12)), scene_of(after), Tolerances()) == left
