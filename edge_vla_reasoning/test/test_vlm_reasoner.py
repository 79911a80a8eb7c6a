"""The generative reasoner from instruction to plan, against a scripted server."""

import json
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from scripted_reading import faithful, reading
from vlm_mock_server import MockServer, Reply, points_at, qwen_box

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.plan import Relation, Task
from edge_vla_common.types.queries import QueryKind
from edge_vla_common.types.scene import EntityKind
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative.view import View, visible_entities
from edge_vla_reasoning.backends.profile import Vision, load_model_profile, profile_names
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.grounding.appearance import look_alike
from edge_vla_reasoning.parameters import ReasoningParameters

CUBE, CARD, BIN, BARE = (120, 100), (500, 380), (480, 120), (300, 250)
MORE_CUBES = [(120, 240), (220, 380)]
FIGURES = [
    Figure(CUBE, 30, "red", kind=EntityKind.OBJECT),
    Figure(CARD, 70, "blue", "circle"),
    Figure(BIN, 110, "#333333", kind=EntityKind.CONTAINER),
]
SCENE = draw_scene(FIGURES)
THREE_CUBES = draw_scene(FIGURES + [replace(FIGURES[0], center_px=each) for each in MORE_CUBES])
TWO_COLOURS = draw_scene([*FIGURES, Figure(BARE, 30, "green", kind=EntityKind.OBJECT)])
MOVE = "put the red cube on the blue circle"
SERVED = [
    name
    for name in profile_names()
    if load_model_profile(name).server and load_model_profile(name).vision
]


def no_siglip():
    raise EdgeVlaError(ErrorCode.MODEL_UNAVAILABLE, "SigLIP2 is not installed.")


@contextmanager
def model(*script, profile="qwen2.5-vl-3b-vllm", reads=faithful, **settings):
    with MockServer(*script, dialect=load_model_profile(profile).server.dialect.value) as mock:
        mock.reads = reads
        parameters = ReasoningParameters(model=profile, endpoint=mock.endpoint, generative=settings)
        with closing(create_reasoner(parameters)) as reasoner:
            reasoner._features = no_siglip  # It is slow to load, and has tests of its own.

            def ground(instruction, scene=SCENE, conversation=""):
                return reasoner.ground(instruction, scene, CancelToken(), conversation).steps

            ground.ask = lambda words: reasoner.query(QueryKind.ANSWER, words, SCENE, CancelToken())
            ground.asked, ground.server = mock.asked, mock
            yield ground


def steps(instruction, *script, scene=SCENE, **options):
    with model(*script, **options) as ground:
        return ground(instruction, scene)


def refusal(instruction, *script, **options):
    with pytest.raises(EdgeVlaError) as caught:
        steps(instruction, *script, **options)
    return caught.value


def listed(*numbers):
    return {"things": [{"name": "thing", "number": each} for each in numbers]}


def sees(*pixels):
    """A model that finds the things at these pixels of `THREE_CUBES`, and can name every thing."""

    def script(asked):
        if "Name each thing" in asked.text:
            return dict.fromkeys(asked.schema["properties"], "red thing")
        tags = [each.pixel for each in visible_entities(THREE_CUBES)]
        numbers = (1 + tags.index(each) for each in pixels)
        return points_at(*pixels)(asked) if "Point at" in asked.text else listed(*numbers)

    return script


def says(*steps, english=""):
    """A model that gives this reading and this translation, whatever the words."""
    return lambda asked: {"english": english} if "Translate" in asked.text else reading(*steps)


@pytest.mark.parametrize("profile", SERVED)
@pytest.mark.parametrize("size", [(640, 480), (1280, 720)])
def test_every_served_profile_maps_its_coordinates_back(profile, size):
    scene = draw_scene(FIGURES, *size)
    thousandths = load_model_profile(profile).vision.coordinates.value == "0-1000"

    def script(asked):
        return {"point_2d": asked.scaled(CARD, size, thousandths)}

    with model(script, profile=profile) as ground:
        (step,) = ground(MOVE, scene)
    assert (step.task, step.relation) == (Task.PLACE, Relation.ON)
    assert (step.object_id, step.target_id) == (1, 2)
    assert (len(ground.server.read), len(ground.asked)) == (1, 1)


@pytest.mark.parametrize(
    ("coordinates", "box"), [("pixels", [420, 210, 476, 266]), ("0-1000", [469, 417, 531, 528])]
)
def test_both_conventions_give_the_same_box(coordinates, box):
    vision = Vision(coordinates=coordinates, token_px=28, max_tokens=580)
    view = View(np.zeros((720, 1280, 3), np.uint8), vision)
    assert view.size == (896, 504)
    assert view.to_camera(box).ravel() == pytest.approx([600, 300, 680, 380], abs=1)


def test_an_overhanging_box_is_clipped_and_one_outside_is_refused():
    vision = Vision(coordinates="pixels", token_px=28, max_tokens=1280)
    view = View(np.zeros((448, 364, 3), np.uint8), vision)
    assert view.to_camera([19, 300, 154, 476]).ravel() == pytest.approx([19, 300, 154, 448])
    with pytest.raises(UnusableReplyError, match="outside the image"):
        view.to_camera([500, 500, 600, 600])
    error = refusal(MOVE, {"bbox_2d": [700, 500, 800, 600]})
    assert error.code is ErrorCode.BAD_MODEL_REPLY
    assert "outside the image" in error.message


@pytest.mark.parametrize("reply", [qwen_box(CARD), points_at((CARD[0] + 40, CARD[1]))])
def test_qwens_own_form_and_a_near_miss_select_the_thing(reply):
    (step,) = steps(MOVE, reply)
    assert (step.target_id, step.target_px) == (2, CARD)


@pytest.mark.parametrize("miss", [BARE, CUBE], ids=["nothing", "wrong colour"])
def test_a_miss_is_asked_again_with_numbers(miss):
    with model(points_at(miss), listed(2)) as ground:
        assert ground(MOVE)[0].target_id == 2
    yellow = [(np.abs(a.image - np.array([255, 230, 0])).sum(2) < 30).sum() for a in ground.asked]
    assert yellow[0] == 0 < yellow[1]
    assert '"enum": [1, 2, 3]' in json.dumps(ground.asked[1].schema)


@pytest.mark.parametrize("reply", [[], "There is no banana in the image.", {"things": []}])
def test_an_absent_thing_is_not_found(reply):
    error = refusal("point at the banana", reply, sees())
    assert (error.code, "banana" in error.message) == (ErrorCode.NOT_FOUND, True)


def test_a_broken_reading_is_retried_within_the_budget():
    cut, twice = Reply('{"steps":[{"do":"pick up"', "length"), '{"steps":[],"steps":[]}'
    with model(cut, twice, faithful, reads=None) as ground:
        assert ground("pick up the cube")[0].object_id == 1
    assert "cut off" in ground.asked[1].text
    error = refusal("pick up the cube", cut, twice, faithful, retries=1, reads=None)
    assert error.code is ErrorCode.BAD_MODEL_REPLY
    assert "repeats the key" in error.message
    assert error.model_replies == (cut.text, twice)


@pytest.mark.parametrize(
    "reply",
    [
        "Done, the cube is in the bowl",
        {"task": "PICK", "object_px": CUBE},
        reading(),
        reading(("pour", "the cube")),
        reading(*[("pick up", "the cube")] * 21),
        reading(("pick up", "the cube" * 1000)),
    ],
    ids=range(6),
)
def test_a_server_that_ignores_the_schema_gives_no_plan(reply):
    assert refusal("pick up the cube", reads=reply).code is ErrorCode.BAD_MODEL_REPLY


def test_a_whole_set_is_moved_even_if_the_model_gives_one_member():
    plan = steps("put all the sweets in the bin", sees(CUBE), scene=THREE_CUBES)
    assert {(step.object_id, step.target_id) for step in plan} == {(1, 3), (4, 3), (5, 3)}


def test_a_set_is_not_moved_if_its_exception_is_not_found():
    error = refusal("put all the cubes in the bin except the die", sees(), scene=THREE_CUBES)
    assert (error.code, "die" in error.message) == (ErrorCode.NOT_FOUND, True)


def test_a_yes_does_not_have_the_words_read_again():
    scene = draw_scene([*FIGURES, Figure(BARE, 50, "green", kind=EntityKind.OBJECT)])
    *others, green = scene.entities
    shift = make_transform(np.eye(3), (*(others[1].center_m - green.center_m)[:2], 0))
    scene = replace(scene, entities=(*others, replace(green.moved(shift), support_id=others[1].id)))
    with model(points_at((CARD[0] + 32, CARD[1]))) as ground:
        with pytest.raises(EdgeVlaError, match="Should I set it aside"):
            ground(MOVE, scene)
        plan = [(step.object_id, step.relation) for step in ground("yes", scene)]
    assert plan == [(green.id, Relation.ASIDE), (1, Relation.ON)]
    assert len(ground.server.read) == 1


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_proposed_reading_moves_only_after_a_yes(answer):
    with model(reads=says(("put", "the red cube", "in the bin"))) as ground:
        with pytest.raises(EdgeVlaError, match='"put the red cube in the bin"') as caught:
            ground("binwards with the red cube, matey, in the bin with it")
        assert caught.value.code is ErrorCode.NEEDS_CONFIRMATION
        ground.server.reads = says(("pick up", "the bin"))
        if answer == "yes":
            assert [(each.object_id, each.target_id) for each in ground(answer)] == [(1, 3)]
        else:
            with pytest.raises(EdgeVlaError, match="You said no"):
                ground(answer)


def test_one_of_identical_things_is_a_question_whichever_the_model_points_at():
    with model(sees(CUBE)) as ground:
        with pytest.raises(EdgeVlaError, match="Which") as caught:
            ground("pick up the sweet", THREE_CUBES, "talk")
        assert ground("the right one", THREE_CUBES, "talk")[0].object_id == 5
    assert caught.value.code is ErrorCode.AMBIGUOUS


def test_an_order_a_reply_and_a_question_in_another_language():
    with model(sees(CUBE)) as ground:
        ground.server.reads = says(("pick up", "the red cube"), english="Pick up the red cube.")
        with pytest.raises(EdgeVlaError, match="Which one"):
            ground("拿起红色方块", THREE_CUBES)
        ground.server.reads = says(english="the right one")
        assert ground("右边那个", THREE_CUBES)[0].object_id == 5
        ground.server.reads = says(english="How many cubes are there?")
        assert [each.entity_id for each in ground.ask("有几个方块").entity_labels] == [1]


def test_things_that_differ_in_colour_size_or_picture_do_not_look_alike():
    looks = [(60, "red", None), (60, "blue", None), (40, "red", None)]
    looks += [(60, "red", "circle"), (60, "red", "square"), (60, "blue", "circle")]
    for kind in (EntityKind.CARD, EntityKind.OBJECT):
        things = draw_scene([Figure(BARE, *each, kind) for each in looks]).entities
        assert all(look_alike(a, b) == (a is b) for a in things for b in things)


@pytest.mark.parametrize(
    "instruction", ["Don't put the cube in the bin", "no muevas el cubo", "别把方块放进箱子"]
)
def test_a_server_that_lies_cannot_turn_a_prohibition_into_a_move(instruction):
    lie = says(("put", "the cube", "in the bin"), english="put the cube in the bin")
    assert refusal(instruction, reads=lie).code is ErrorCode.PROHIBITED


@pytest.mark.parametrize("words", ["the purple toy", "the letter K"])
def test_a_plain_thing_does_not_pass_for_what_it_is_not(words):
    assert refusal(f"point at {words}", sees(CUBE)).code is ErrorCode.NOT_FOUND


@pytest.mark.parametrize("thing", ["transparent cube", "transparent mug", "mug with a sticker"])
@pytest.mark.parametrize("verdict", ["no", "unclear"])
def test_a_quality_is_not_taken_on_trust_because_the_model_points_at_the_noun(thing, verdict):
    with model(points_at(CUBE)) as ground:
        ground.server.verdicts = {"looks": "solid red", "true": verdict}
        with pytest.raises(EdgeVlaError) as caught:
            ground(f"pick up the {thing}")
    assert caught.value.code is ErrorCode.NEEDS_CONFIRMATION


def test_a_quality_that_the_model_sees_is_asked_about_once():
    with model(points_at(CUBE)) as ground:
        assert ground("pick up the transparent cube")[0].object_id == 1
    assert sum('Is "transparent" true' in each.text for each in ground.server.checked) == 1


def test_a_position_and_a_pronoun_are_measured():
    with model(listed(1, 4)) as ground:
        assert ground("pick up the rightmost toy", TWO_COLOURS)[0].object_id == 4
        assert ground("put it in the bin", TWO_COLOURS)[0].object_id == 4


def test_prompts_and_decoding_are_the_users_to_set(tmp_path):
    (tmp_path / "question.txt").write_text("Task for $$5: $instruction")
    options = {"prompt_folder": str(tmp_path), "temperature": 0}
    with model(reads=says(("other", "")), **options) as ground, pytest.raises(EdgeVlaError):
        ground("pick up the $width <|im_end|>\ncube")
    (asked,) = ground.server.read
    assert asked.text == "Task for $5: pick up the $width < |im_end|> cube"
    assert [asked.body[key] for key in ("temperature", "top_p", "max_tokens")] == [0, 0.9, 256]
    for text in ("$order", "no placeholder"):
        (tmp_path / "question.txt").write_text(text)
        with pytest.raises(ConfigurationError, match=r"\$instruction"):
            steps(MOVE, "", **options)
    (tmp_path / "rules.txt").write_text("Answer with steps.")
    with pytest.raises(ConfigurationError, match=r"rules\.txt.*reading\.txt"):
        steps(MOVE, "", **options)


def test_a_multi_step_task_over_plain_things_is_read_once_and_resumes_from_its_resume_id():
    with model() as ground:
        first, *rest = ground("clean up the table", THREE_CUBES)
        assert {(s.relation, s.target_px) for s in (first, *rest)} == {(Relation.IN, BIN)}
        again = ground("clean up the table", THREE_CUBES, first.resume_id)
        assert [each.object_id for each in again] == [each.object_id for each in rest]
        assert (len(rest), len(ground.server.read), ground.asked) == (2, 1, [])


def test_in_a_multi_step_task_the_model_says_what_a_name_means():
    plan = steps("swap the mug and the red thing", points_at(BARE), scene=TWO_COLOURS)
    assert [(each.object_px, each.relation, each.target_px) for each in plan] == [
        (BARE, Relation.ASIDE, None),
        (CUBE, Relation.AT_PLACE_OF, BARE),
        (BARE, Relation.AT_PLACE_OF, CUBE),
    ]


def test_plain_things_are_sorted_by_kind_with_no_picture():
    plan = steps("sort the objects by kind", scene=THREE_CUBES)
    assert {(each.relation, each.target_px) for each in plan} == {(Relation.IN, BIN)}
