"""Orders and questions that name a shelf, a tote or a side table."""

from dataclasses import replace

import numpy as np
import pytest
from embedded_tables import solid, table
from model_free_reasoner import ModelFreeReasoner
from shapely.geometry import Point, box

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.surfaces import ending_surface
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.scene import SupportSurface
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.interpreters import load_interpreter


def surface(name, z_m, *bounds):
    outline_m = np.array(box(*bounds).exterior.coords[:-1])
    return SupportSurface(name=name, z_m=z_m, outline_m=outline_m)


TOP = surface("top shelf", 0.2, 0.58, 0.1, 0.74, 0.34)
BOTTOM = surface("bottom shelf", 0.04, 0.58, 0.1, 0.74, 0.34)
TOTE = surface("tote", -0.1, 0.3, -0.5, 0.5, -0.3)
SIDE = surface("side table", 0.05, 0.55, -0.45, 0.75, -0.25)
PLACES = [
    (solid("box", "red"), (0.4, 0.0), None),
    (solid("box", "red"), (0.66, 0.2), TOP),
    (solid("ball", "blue"), (0.62, 0.2), BOTTOM),
    (solid("box", "yellow"), (0.35, -0.45), TOTE),
    (solid("ball", "green"), (0.45, -0.38), TOTE),
    (solid("cylinder", "purple"), (0.65, -0.35), SIDE),
    (solid("box", "blue"), (0.5, 0.15), None),
]


def cell(places, *surfaces):
    scene = table(*(thing for thing, *_ in places))
    entities = []
    for entity, (_, at, on) in zip(scene.entities, places, strict=True):
        shift_m = (*(at - entity.center_m[:2]), on.z_m if on else 0.0)
        moved = entity.moved(make_transform(np.eye(3), shift_m))
        entities.append(replace(moved, surface=on.name) if on else moved)
    return replace(scene, entities=tuple(entities), surfaces=(*scene.surfaces, *surfaces))


CELL = cell(PLACES, TOP, BOTTOM, TOTE, SIDE)
ONE_BOARD = cell(PLACES[:1], replace(TOP, name="shelf"))
BARE = cell(PLACES[:1])


class ShapeRecogniser(Recogniser):
    def match(self, wanted, among, scene):
        return (
            Matches([]) if wanted.name and not wanted.form else super().match(wanted, among, scene)
        )


def reasoner():
    return ModelFreeReasoner(load_interpreter(), ShapeRecogniser())


def plan(words, scene=CELL):
    return reasoner().ground(words, scene, CancelToken()).steps


@pytest.mark.parametrize(
    ("words", "moves"),
    [
        ("put the blue cube on the shelf", {7: "top shelf"}),
        ("put the blue cube on the upper shelf", {7: "top shelf"}),
        ("put the blue cube on the lowest rack", {7: "bottom shelf"}),
        ("put the blue cube in the tote", {7: "tote"}),
        ("put the blue cube on the side table", {7: "side table"}),
        ("put the blue cube next to the shelf", {7: "table"}),
        ("take the red cube off the shelf and put it on the table", {2: "table"}),
        ("take the ball off the shelf", {3: "table"}),
        ("take the ball down from the lower board of the shelf", {3: "table"}),
        ("take a ball out of the tote", {5: "table"}),
        ("move the red cube from the table to the tote", {1: "tote"}),
        ("put the red cube that is on the shelf in the tote", {2: "tote"}),
        ("put everything from the tote on the table", {4: "table", 5: "table"}),
        ("put everything on the table in the tote", {1: "tote", 7: "tote"}),
        ("clear the table", {1: "tote", 7: "tote"}),
        ("clear the side table", {6: "tote"}),
        ("clear the top shelf", {2: "table"}),
        ("put a red cube on the top shelf", {1: "top shelf"}),
        (
            "put the blue cube on the shelf and the green ball there",
            {7: "top shelf", 5: "top shelf"},
        ),
        ("put the blue cube next to the cylinder", {7: "side table"}),
        ("swap the blue cube and the cylinder", {7: "side table", 6: "table"}),
        ("put the blue cube in the tote, but don't touch anything on the shelf", {7: "tote"}),
    ],
)
def test_each_thing_ends_on_the_surface_that_is_named(words, moves):
    assert {step.object_id: ending_surface(step, CELL) for step in plan(words)} == moves


@pytest.mark.parametrize(
    ("words", "inside", "outside"),
    [
        ("on the left side of the shelf", (0.66, 0.15), (0.66, 0.3)),
        ("on the top shelf, next to the red cube", (0.66, 0.24), (0.66, 0.32)),
        ("in the middle of the side table", (0.65, -0.35), (0.5, 0.0)),
        ("left of the shelf", (0.66, 0.05), (0.53, 0.22)),
    ],
)
def test_a_part_of_a_surface_is_an_area_in_the_base_frame(words, inside, outside):
    (step,) = plan(f"put the blue cube {words}")
    shape = areas.shape_of(step.area, areas.origin_of(step, CELL))
    assert shape.covers(Point(inside))
    assert not shape.covers(Point(outside))


@pytest.mark.parametrize(
    ("words", "scene", "code"),
    [
        ("put the cube on the shelf", BARE, ErrorCode.NOT_FOUND),
        ("put the cube on the side table", BARE, ErrorCode.NOT_FOUND),
        ("pick up the cube from the other table", BARE, ErrorCode.NOT_FOUND),
        ("put the cube on the bottom shelf", ONE_BOARD, ErrorCode.NOT_FOUND),
        ("put the cube in the tote", ONE_BOARD, ErrorCode.NOT_FOUND),
        ("put the cube on the green shelf", ONE_BOARD, ErrorCode.NEEDS_CONFIRMATION),
        ("pick up the shelf", ONE_BOARD, ErrorCode.UNSUPPORTED),
        ("pick up the cylinder on the table", CELL, ErrorCode.NOT_FOUND),
        (
            "put the yellow cube near the blue ball, and put nothing on the shelf",
            CELL,
            ErrorCode.PROHIBITED,
        ),
    ],
)
def test_a_place_that_is_not_there_or_not_allowed_becomes_no_other(words, scene, code):
    with pytest.raises(EdgeVlaError) as raised:
        plan(words, scene)
    assert raised.value.code is code


def test_a_closed_riser_is_a_shelf_and_no_part_of_everything():
    riser = (solid("box", "white", (0.2, 0.25, 0.08)), (0.62, 0.2), None)
    scene = cell([PLACES[0], riser, (solid("bin", "grey", (0.2, 0.2, 0.05)), (0.5, -0.25), None)])
    assert [step.target_id for step in plan("put the cube on the riser", scene)] == [2]
    assert [step.object_id for step in plan("put everything in the bin", scene)] == [1]


@pytest.mark.parametrize(
    ("question", "scene", "answer"),
    [
        ("what is on the top shelf?", CELL, "The red cube."),
        ("what is on the side table?", CELL, "The purple cylinder."),
        ("what is on the shelf?", ONE_BOARD, "Nothing is on the shelf."),
        ("what is on the shelf?", BARE, 'I see nothing that fits "shelf".'),
        ("how many balls are in the tote?", CELL, "I count 1: a green ball."),
        ("how many red cubes are on the table?", CELL, "I count 1: a red cube."),
        ("is the tote empty?", CELL, "No. I see a yellow cube and a green ball in the tote."),
        ("is the cylinder on the table?", CELL, "No. It is on the side table."),
        ("what is the blue ball on?", CELL, "The blue ball is on the bottom shelf."),
        ("is the blue ball on the bottom shelf?", CELL, "Yes."),
        ("is there a shelf?", ONE_BOARD, "Yes, I know of the shelf."),
    ],
)
def test_questions_about_surfaces(question, scene, answer):
    assert reasoner().query(QueryKind.ANSWER, question, scene, CancelToken()).text == answer
