"""Where the task planner sends things. The image's right is +y, and its bottom is +x."""

import json
from dataclasses import replace

import numpy as np
import pytest
from embedded_tables import card, solid, table
from model_free_reasoner import ModelFreeReasoner
from shapely.geometry import Point

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.scene_analysis import areas
from edge_vla_common.types.description import Anchor, Description
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.task import TaskSpec
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.task_planning.prediction import scene_after
from edge_vla_reasoning.task_planning.zones import keep_out

RED, BLUE, GREEN, YELLOW = (
    {"text": f"{each} one", "colours": [each]} for each in ("red", "blue", "green", "yellow")
)
REDS = RED | {"several": True}


class JsonInterpreter(Interpreter):
    def interpret(self, instruction):
        return TaskSpec.from_json(instruction)


class ColourRecogniser(Recogniser):
    def match(self, wanted, among, scene):
        return Matches([each for each in among if self.main_colour(each) in wanted.colours])


def scene_with(*placed):
    """Each of ``placed`` is a thing, its x and y, and optionally its yaw."""
    scene = table(*(each[0] for each in placed))
    entities = (
        areas.moved_to(entity, np.array([x, y]), *yaw)
        for entity, (_, x, y, *yaw) in zip(scene.entities, placed, strict=True)
    )
    return replace(scene, entities=tuple(entities))


def cube(colour, side_m=0.04):
    return solid("box", colour, (side_m,) * 3)


SCENE = scene_with(
    (cube("red"), 0.4, -0.2),
    (cube("blue"), 0.5, 0.0),
    (cube("green"), 0.5, 0.2),
    (solid("bin", "yellow", (0.15, 0.2, 0.04)), 0.65, -0.2),
)


def run(command, scene=SCENE):
    """Take each step as predicted and plan anew, as the agent does. Return steps and last scene."""
    reasoner, taken = ModelFreeReasoner(JsonInterpreter(), ColourRecogniser()), []
    words = json.dumps({"commands": [{"task": "PLACE", **command}]})
    steps = reasoner.ground(words, scene, CancelToken()).steps
    while steps:
        taken.append(steps[0])
        scene, resume_id = scene_after(steps[0], scene), steps[0].resume_id
        steps = reasoner.ground(words, scene, CancelToken(), resume_id).steps if resume_id else ()
    return taken, scene


def put(relation, thing=RED, scene=SCENE, **reading):
    return run({"readings": [{"object": thing, "relation": relation, **reading}]}, scene)


def centers(scene):
    return np.array([each.center_m[:2] for each in scene.entities])


def region(part, *sides, **more):
    return {"region": {"part": part, "sides": sides, **more}}


def condition(relation, landmark):
    return {"conditions": [{"relation": relation, "landmark": landmark}]}


@pytest.mark.parametrize(
    ("relation", "reading", "end_m", "name"),
    [
        ("direction", {"directions": ["left"], "distance_m": 0.05}, (0.4, -0.25), "5 cm to the le"),
        ("direction", {"directions": ["left"], "viewpoint": "robot"}, (0.4, -0.1), "as I see it"),
        ("direction", {"directions": ["back"], "is_slight": True}, (0.37, -0.2), "a little behind"),
        ("direction", {"directions": ["back", "right"], "distance_m": 0.1}, (0.329, -0.129), "and"),
        ("to", {"target": YELLOW, "distance_m": 0.05}, (0.45, -0.2), "5 cm closer to"),
        ("turn", {"turn_deg": 270}, (0.4, -0.2), "where it stood"),
        ("table", {"turn_deg": 30}, (0.4, -0.2), "where it stood"),
        ("between", {"target": BLUE, "second_target": GREEN}, (0.5, 0.1), '"blue one" and "green'),
        ("region", region("centre"), (0.5, 0.0), "in the middle of the table"),
        ("region", region("side", "right"), (0.5, 0.242), "on the right side"),
        ("region", region("other_side"), (0.5, 0.242), "on the right side"),
        ("region", region("edge", "front"), (0.718, 0.0), "at the front edge"),
        ("region", region("corner", "right", "back"), (0.282, 0.323), "the back right corner"),
        ("region", region("corner"), (0.282, -0.323), "in a corner"),
        ("region", region("side", "left", viewpoint="robot"), (0.5, 0.242), "as I see it"),
        ("in", {"target": YELLOW, **region("side", "left")}, (0.65, -0.25), 'side of "yellow one"'),
        ("in", {"target": YELLOW, **region("centre")}, (0.65, -0.2), "in the middle"),
        ("table", condition("right_of", GREEN), (0.5, 0.263), 'right of "green one"'),
    ],
)
def test_a_place_is_where_its_words_say(relation, reading, end_m, name):
    (step,), scene = put(relation, **reading)
    assert centers(scene)[0] == pytest.approx(end_m, abs=0.002)
    assert name in step.place_name
    shape = areas.shape_of(step.area, areas.origin_of(step, SCENE))
    assert shape.distance(Point(end_m)) < 0.002
    assert shape.contains(Point(0.4, -0.2)) == (step.relation is Relation.IN_PLACE)


@pytest.mark.parametrize(("side", "sign"), [("left", -1), ("right", 1)])
def test_a_part_of_the_table_bounds_a_place_beside_a_target(side, sign):
    (step,), scene = put("near", target=BLUE, **region("side", side))
    shape = areas.shape_of(step.area, areas.origin_of(step, SCENE))
    assert min(sign * y for y in shape.bounds[1::2]) > -0.002
    assert Point(centers(scene)[0]).distance(Point(0.5, 0.0)) < 0.1
    assert f"on the {side} side of the table" in step.place_name


def test_a_turn_takes_the_short_way_and_is_made_even_if_the_thing_is_in_its_bin():
    inside = put("in", target=YELLOW)[1]
    (step,), _ = put("in", REDS, inside, target=YELLOW, turn_deg=270)
    assert (step.relation, step.turn_rad) == (Relation.IN, pytest.approx(-np.pi / 2))


@pytest.mark.parametrize(("viewpoint", "sign"), [("picture", 1), ("robot", -1)])
def test_the_front_is_towards_the_viewer_and_a_gap_is_passed_on(viewpoint, sign):
    (step,), scene = put("in_front_of", target=BLUE, viewpoint=viewpoint, distance_m=0.05)
    assert step.gap_m == 0.05
    assert centers(scene)[0] == pytest.approx((0.5 + sign * 0.09, 0), abs=0.01)


def test_one_plural_can_name_both_sides_of_between():
    scene = scene_with((cube("blue"), 0.4, -0.2), (cube("red"), 0.4, 0), (cube("red"), 0.6, 0))
    (step,), scene = put("between", BLUE, scene, target=REDS | {"count": 2})
    assert ({step.target_id, step.second_target_id}, *centers(scene)[0]) == ({2, 3}, 0.5, 0)


def test_a_condition_narrows_the_place_and_may_name_the_support():
    (step,), _ = put("near", target=BLUE, **condition("behind", GREEN))
    assert areas.shape_of(step.area, (0.5, 0)).bounds[2] < 0.48
    (step,), _ = put("left_of", target=BLUE, **condition("in", YELLOW))
    assert (step.relation, step.target_id) == (Relation.IN, 4)


@pytest.mark.parametrize(
    ("relation", "reading", "code", "cause"),
    [
        ("direction", {"directions": ["left"], "distance_m": 0.4}, "NO_ROOM", "camera's view"),
        ("direction", {"directions": ["front"], "distance_m": 0.2}, "NO_ROOM", "is there"),
        ("direction", {"directions": ["left"], "distance_m": 0.001}, "UNSUPPORTED", "0.1 cm"),
        ("direction", {"directions": ["left", "right"]}, "NOT_UNDERSTOOD", "left and right"),
        ("turn", {"turn_deg": 360}, "UNSUPPORTED", "as it is"),
        ("left_of", {"target": BLUE, **condition("right_of", GREEN)}, "NO_ROOM", "no place"),
        ("on", {"target": BLUE, "distance_m": 0.05}, "UNSUPPORTED", "distance"),
        ("near", {"target": BLUE, **region("corner")}, "NO_ROOM", "corner"),
        ("table", condition("under", BLUE), "UNSUPPORTED", "under"),
        ("between", {"target": BLUE}, "NOT_UNDERSTOOD", "two things"),
        ("table", {}, "UNSUPPORTED", "already"),
    ],
)
def test_a_place_that_cannot_be_kept_is_declined(relation, reading, code, cause):
    with pytest.raises(EdgeVlaError, match=cause) as caught:
        put(relation, **reading)
    assert caught.value.code.name == code


def test_a_set_moves_once_each_and_its_head_first():
    scene = scene_with(*((cube("red"), 0.4, y) for y in (-0.24, -0.3, -0.18)))
    steps, after = put("direction", REDS, scene, directions=["left"], distance_m=0.1)
    assert [each.object_id for each in steps] == [2, 1, 3]
    assert centers(after) - centers(scene) == pytest.approx(np.tile((0, -0.1), (3, 1)))


def line_up(scene, *things, **goal):
    return run({"arrangement": {"kind": "row", "things": things or [REDS], **goal}}, scene)


def assert_is_a_row(scene, ids):
    entities = list(map(scene.entity, ids))
    offsets_m = np.diff([each.center_m[:2] for each in entities], axis=0)
    assert offsets_m == pytest.approx(
        np.tile((0, abs(offsets_m[0, 1])), (len(ids) - 1, 1)), abs=5e-3
    )
    for entity in entities:
        assert abs(np.sin(2 * entity.yaw_rad)) < 0.01
        assert all(
            entity.outline.distance(e.outline) > 0.01 for e in scene.entities if e is not entity
        )


def test_a_row_keeps_what_is_in_line_already():
    scene = scene_with(
        (cube("red"), 0.4, -0.2), (cube("red"), 0.6, 0.2, 0.4), (cube("red"), 0.4, -0.1)
    )
    steps, scene = line_up(scene)
    assert [each.object_id for each in steps] == [2]
    assert_is_a_row(scene, [1, 3, 2])
    assert centers(line_up(scene)[1]) == pytest.approx(centers(scene))


@pytest.mark.parametrize(("order", "ids"), [("size", [3, 2, 1]), ("inverted", [1, 2, 3])])
def test_a_row_has_the_asked_order_and_never_sets_a_thing_on_another(order, ids):
    sizes = [(cube("red", 0.03 + 0.01 * i), 0.4, -0.1 + 0.09 * i) for i in range(3)]
    scene = scene_with(*sizes, (cube("blue"), 0.4, 0.17), (card("A"), 0.5, -0.2))
    steps, after = line_up(scene, order=order)
    assert_is_a_row(after, ids)
    for step in steps:
        moved = (scene := scene_after(step, scene)).entity(step.object_id)
        assert not any(
            moved.outline.intersects(e.outline) for e in scene.entities if e is not moved
        )


def test_a_row_follows_a_given_order_and_can_lie_in_a_bin():
    steps, scene = line_up(SCENE, GREEN, RED, BLUE, order="given", places=[YELLOW])
    assert {each.relation for each in steps} == {Relation.IN}
    assert_is_a_row(replace(scene, entities=scene.entities[:3]), [3, 1, 2])


def test_a_row_that_is_too_long_is_declined():
    scene = scene_with(
        *((cube("red", 0.12), 0.35 + i % 2 / 5, i // 2 / 6 - 0.25) for i in range(8))
    )
    with pytest.raises(EdgeVlaError, match="no free stretch"):
        line_up(scene)


def test_a_forbidden_place_is_avoided_or_refuses_the_step():
    def keeping_out(step, relation, landmark_id):
        anchor = Anchor(relation, Description(text="it"))
        return keep_out(step, SCENE, [(anchor, [SCENE.entity(landmark_id)], [])])

    (near,), _ = put("near", target=BLUE)
    avoided = areas.avoided_by(keeping_out(near, "left_of", 2))
    assert (avoided.contains(Point(0.5, -0.05)), avoided.contains(Point(0.5, 0.05))) == (
        True,
        False,
    )
    for relation, landmark_id in (("apart_from", 2), ("left_of", 3)):
        with pytest.raises(EdgeVlaError, match="ruled out") as caught:
            keeping_out(near, relation, landmark_id)
        assert caught.value.code is ErrorCode.PROHIBITED
