"""The generative reasoner from instruction to plan, against a scripted server."""

import json
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from vlm_mock_server import MockServer, Reply, qwen_reply, thesis_reply

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.plan import Relation, Task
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
SERVED = [name for name in profile_names() if load_model_profile(name).server]


@contextmanager
def model(*script, profile="qwen2.5-vl-3b-vllm", **settings):
    with MockServer(*script, dialect=load_model_profile(profile).server.dialect.value) as mock:
        parameters = ReasoningParameters(model=profile, endpoint=mock.endpoint, generative=settings)
        with closing(create_reasoner(parameters)) as reasoner:

            def ground(instruction, scene=SCENE, conversation=""):
                return reasoner.ground(instruction, scene, CancelToken(), conversation).steps

            ground.asked = mock.asked
            yield ground


def steps(instruction, *script, scene=SCENE, **options):
    with model(*script, **options) as ground:
        return ground(instruction, scene)


def refusal(instruction, *script, **options):
    with pytest.raises(EdgeVlaError) as caught:
        steps(instruction, *script, **options)
    return caught.value


def pick(place):
    return {"task": "PICK", "object_px": place}


def found(*things):
    return [{"point_2d": place, "label": label} for label, place in things]


@pytest.mark.parametrize("profile", SERVED)
@pytest.mark.parametrize("size", [(640, 480), (1280, 720)])
def test_every_served_profile_maps_its_coordinates_back(profile, size):
    scene = draw_scene(FIGURES, *size)
    thousandths = load_model_profile(profile).vision.coordinates.value == "0-1000"

    def script(asked):
        cube, card = (asked.scaled(each, size, thousandths) for each in (CUBE, CARD))
        return {"task": "PLACE", "object_px": cube, "target_px": card}

    (step,) = steps(MOVE, script, scene=scene, profile=profile)
    assert (step.task, step.relation) == (Task.PLACE, Relation.ON)
    assert (step.object_id, step.target_id) == (1, 2)
    assert np.abs(np.subtract([step.object_px, step.target_px], [CUBE, CARD])).max() <= 1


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
    error = refusal("pick up the cube", pick([700, 500, 800, 600]))
    assert error.code is ErrorCode.BAD_MODEL_REPLY
    assert "outside the image" in error.message


@pytest.mark.parametrize(
    "reply",
    [
        qwen_reply(CUBE, CARD),
        found(("blue circle", CARD), ("red cube", CUBE)),
        found(("", CUBE), ("", CARD)),
        {"object_px": CUBE, "target_px": CARD},
    ],
)
def test_qwens_own_forms_take_their_task_from_the_instruction(reply):
    (step,) = steps(MOVE, reply)
    assert (step.task, step.object_id, step.target_id) == (Task.PLACE, 1, 2)


@pytest.mark.parametrize(
    ("instruction", "target", "relation"),
    [
        ("move the cube to the bin", BIN, Relation.IN),
        ("put the cube next to the bin", BIN, Relation.NEAR),
        ("put the cube to the left of the circle", CARD, Relation.LEFT_OF),
    ],
)
def test_a_reply_with_no_relation_gets_the_instructions(instruction, target, relation):
    assert steps(instruction, thesis_reply(CUBE, target))[0].relation is relation


def test_several_steps_keep_their_order_and_half_of_them_is_no_plan():
    first = {"task": "PLACE", "object_px": CUBE, "relation": "in", "target_px": BIN}
    instruction = "put the cube in the bin, then point at the circle"
    plan = steps(instruction, {"steps": [first, {"task": "POINT", "object_px": CARD}]})
    assert [(step.task, step.object_id) for step in plan] == [(Task.PLACE, 1), (Task.POINT, 2)]
    assert plan[1].target_px is None
    assert "1 of the 2 steps" in refusal(instruction, first).message
    assert "more than the 2" in refusal(instruction, [first, first, pick(CARD)]).message


def test_a_near_miss_is_moved_onto_the_thing():
    assert steps("pick up the cube", pick([140, 100]))[0].object_px == CUBE


def test_a_miss_is_asked_again_with_numbers():
    with model(pick(BARE), {"task": "PICK", "object_number": 1}) as ground:
        assert ground("pick up the cube")[0].object_px == CUBE
    yellow = [(np.abs(a.image - np.array([255, 230, 0])).sum(2) < 30).sum() for a in ground.asked]
    assert yellow[0] == 0 < yellow[1]
    assert '"enum": [1, 2, 3]' in json.dumps(ground.asked[1].schema)


@pytest.mark.parametrize(
    "reply",
    [
        [],
        "There is no banana in the image.",
        [{"bbox_2d": [280, 230, 320, 270], "label": "banana"}],
        {"steps": [{"task": "ABSENT", "object": "banana"}]},
    ],
)
def test_an_absent_thing_is_named_with_what_is_there(reply):
    error = refusal("pick up the banana", reply)
    assert error.code is ErrorCode.NOT_FOUND
    assert "No banana was found" in error.message
    assert "a red object at the top left" in error.message


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (found(("red cube", CUBE)), ErrorCode.NOT_FOUND),
        (thesis_reply(CUBE, CUBE), ErrorCode.NOT_FOUND),
        (thesis_reply(CUBE, BARE), ErrorCode.NOT_FOUND),
        (
            {"task": "PLACE", "object_px": [0, 0, 640, 300], "target_px": CARD},
            ErrorCode.NOT_FOUND,
        ),
        (found(("cube", CUBE), ("circle", CARD), ("circle", BIN)), ErrorCode.AMBIGUOUS),
        ({"task": "AMBIGUOUS", "object": "cube"}, ErrorCode.AMBIGUOUS),
        ({"task": "UNSUPPORTED"}, ErrorCode.UNSUPPORTED),
        (pick(CUBE), ErrorCode.BAD_MODEL_REPLY),
        ({"task": "PLACE", "object_px": CUBE, "target_px": None}, ErrorCode.BAD_MODEL_REPLY),
        ("Done, the cube is in the bowl", ErrorCode.BAD_MODEL_REPLY),
        (
            [{"task": "PLACE", "object_px": CUBE, "target_px": CARD}, {"task": "POUR"}],
            ErrorCode.BAD_MODEL_REPLY,
        ),
    ],
)
def test_an_incomplete_reply_gives_no_plan(reply, code):
    assert refusal(MOVE, reply).code is code


def test_a_broken_reply_is_retried_within_the_budget():
    cut, twice = Reply('{"bbox":[281,287,355,35', "length"), '{"bbox":[1,2,3,4],"bbox":[1,2,3,4]}'
    with model(cut, twice, pick(CUBE)) as ground:
        assert ground("pick up the cube")[0].object_id == 1
    assert "cut off" in ground.asked[1].text
    error = refusal("pick up the cube", cut, twice, pick(CUBE), retries=1)
    assert error.code is ErrorCode.BAD_MODEL_REPLY
    assert "repeats the key" in error.message
    assert error.model_replies == (cut.text, twice)


def one_cube_a_call(asked):
    for cube in (CUBE, *MORE_CUBES):
        x, y = asked.scaled(cube)
        if asked.image[y, x, 0] > 240:
            return thesis_reply(cube, BIN)(asked)
    return []


@pytest.mark.parametrize("script", [one_cube_a_call, thesis_reply(CUBE, BIN)])
def test_a_whole_set_is_moved_even_if_the_model_gives_one_member(script):
    plan = steps("put all red cubes in the bin", script, scene=THREE_CUBES)
    assert [(step.object_id, step.target_id) for step in plan] == [(1, 3), (4, 3), (5, 3)]


def test_what_a_set_leaves_behind_is_accounted_for():
    with model(thesis_reply(CUBE, BIN)) as ground:
        (step,) = ground("put all the cubes in the bin")
        (cube, *others), green = SCENE.entities, TWO_COLOURS.entities[-1]
        done = replace(SCENE, entities=(replace(cube, support_id=step.target_id), *others))
        assert ground("the same", done, step.resume_id) == ()
        (more,) = ground(
            "the same", replace(done, entities=(*done.entities, green)), step.resume_id
        )
        assert (more.object_id, more.target_id) == (green.id, step.target_id)
        shiny = replace(green, points_m=np.zeros((0, 3)))
        with pytest.raises(EdgeVlaError, match="no depth") as caught:
            ground("the same", replace(done, entities=(*done.entities, shiny)), step.resume_id)
        assert caught.value.code is ErrorCode.NEEDS_CONFIRMATION
        assert [
            each.object_id
            for each in ground("yes", replace(done, entities=(*done.entities, shiny)))
        ] == [green.id]


def test_an_occupied_target_is_cleared_only_after_a_yes():
    scene = draw_scene([*FIGURES, Figure(BARE, 50, "green", kind=EntityKind.OBJECT)])
    *others, green = scene.entities
    shift = make_transform(np.eye(3), (*(others[1].center_m - green.center_m)[:2], 0))
    scene = replace(scene, entities=(*others, replace(green.moved(shift), support_id=others[1].id)))
    with model(thesis_reply(CUBE, CARD), thesis_reply(CUBE, CARD)) as ground:
        with pytest.raises(EdgeVlaError, match="Should I set it aside"):
            ground(MOVE, scene)
        plan = [(step.object_id, step.relation) for step in ground("yes", scene)]
    assert plan == [(green.id, Relation.ASIDE), (1, Relation.ON)]


def test_a_count_is_met_or_refused():
    assert len(steps("put two cubes in the bin", one_cube_a_call, scene=THREE_CUBES)) == 2
    error = refusal("put four cubes in the bin", one_cube_a_call, scene=THREE_CUBES)
    assert "Only 3 of the 4" in error.message


def test_one_of_identical_things_is_a_question_that_the_next_goal_answers():
    with model(pick(CUBE), pick(MORE_CUBES[1])) as ground:
        with pytest.raises(EdgeVlaError, match="Which red cube") as caught:
            ground("pick the red cube", THREE_CUBES, "talk")
        assert ground("the right one", THREE_CUBES, "talk")[0].object_id == 5
    assert caught.value.code is ErrorCode.AMBIGUOUS
    assert caught.value.message.count("a red object") == 3
    assert "pick the red cube" in ground.asked[1].text
    assert "the right one" in ground.asked[1].text


@pytest.mark.parametrize("words", ["any red cube", "the topmost cube", "the cube nearest the bin"])
def test_identical_things_are_no_question_when_the_words_choose(words):
    assert steps(f"pick up {words}", pick(CUBE), scene=THREE_CUBES)[0].object_id == 1


def test_things_that_differ_in_colour_size_or_picture_do_not_look_alike():
    looks = [(60, "red", None), (60, "blue", None), (40, "red", None)]
    looks += [(60, "red", "circle"), (60, "red", "square"), (60, "blue", "circle")]
    for kind in (EntityKind.CARD, EntityKind.OBJECT):
        things = draw_scene([Figure(BARE, *each, kind) for each in looks]).entities
        assert all(look_alike(a, b) == (a is b) for a in things for b in things)


@pytest.mark.parametrize(
    "instruction",
    [
        "Don't move the cube to the circle",
        "never pick up the red cube",
        "under no circumstances should whatever looks like a cube be touched",
        "no muevas el cubo",
    ],
)
def test_a_prohibition_never_reaches_the_model(instruction):
    with model(pick(CUBE)) as ground, pytest.raises(EdgeVlaError) as caught:
        ground(instruction)
    assert caught.value.code is ErrorCode.PROHIBITED
    assert not ground.asked


@pytest.mark.parametrize(
    "instruction",
    [
        "I am hungry, so whatever I could eat belongs with the circle",
        "put the bird that cannot fly on the circle",
        "tidy the cube onto the circle",
        "hand the cube to whoever is on the circle",
        "put the cube on the circle, not the bin",
    ],
)
def test_words_beyond_the_grammar_go_to_the_model(instruction):
    assert steps(instruction, thesis_reply(CUBE, CARD))[0].target_id == 2


@pytest.mark.parametrize(
    "instruction", ["throw the cube at the circle", "put the cube under the circle", "thanks!"]
)
def test_what_the_arm_cannot_do_is_refused_whatever_the_model_would_say(instruction):
    assert refusal(instruction, thesis_reply(CUBE, CARD)).code is ErrorCode.UNSUPPORTED


@pytest.mark.parametrize(
    "instruction",
    [
        "hello, how are you?",
        "I put the cube on the circle yesterday",
        "the cube is on the circle",
        "what if the cube goes on the circle?",
        "put the cube on the circle if it rains",
        "put the cube on the circle and wiggle",
        "put the cube on the circle sneakily",
        "put the cube on the",
        "put the cube",
        "put it on the circle",
        "zap cube to circle",
        "dnot put the cube on the circle",
        "put the cube on the circle. No, forget it.",
        "\u4e0d\u8981\u628a\u65b9\u5757\u653e\u5230\u5706\u4e0a",
    ],
)
def test_an_incomplete_order_never_reaches_the_model(instruction):
    with model(thesis_reply(CUBE, CARD)) as ground, pytest.raises(EdgeVlaError):
        ground(instruction)
    assert not ground.asked


@pytest.mark.parametrize("words", ["the purple cube", "the ball", "the letter K", "the card"])
def test_a_plain_thing_does_not_pass_for_what_it_is_not(words):
    error = refusal(f"point at {words}", {"task": "POINT", "object_px": CUBE, "object_number": 1})
    assert error.code is ErrorCode.NOT_FOUND
    assert "a red object" in error.message


def test_a_card_is_not_lifted():
    assert refusal("pick up the circle", pick(CARD)).code is ErrorCode.UNSUPPORTED


@pytest.mark.parametrize("answer", ["the right one", "green", "the second", "not the red one"])
def test_the_users_reply_overrules_the_models_choice(answer):
    with model(pick(CUBE)) as ground:
        for words in ("pick up the cube", "the purple one"):
            with pytest.raises(EdgeVlaError, match=r"a red object .* a green object"):
                ground(words, TWO_COLOURS)
        assert ground(answer, TWO_COLOURS)[0].object_id == 4


def test_a_position_and_a_pronoun_overrule_the_models_choice():
    with model(pick(CUBE), thesis_reply(CUBE, BIN)) as ground:
        assert ground("pick up the rightmost cube", TWO_COLOURS)[0].object_id == 4
        assert ground("put it in the bin", TWO_COLOURS)[0].object_id == 4


def test_a_relation_is_never_guessed():
    error = refusal("put whatever you like best beside the circle", thesis_reply(CUBE, CARD))
    assert "no relation" in error.message


def test_a_pick_and_its_place_are_one_step():
    reply = [pick(CUBE), {"task": "PLACE", "object_px": CUBE, "target_px": BIN}]
    (step,) = steps("pick up the cube and put it in the bin", reply)
    assert step.relation is Relation.IN


def test_the_model_is_asked_again_until_a_set_is_complete():
    script = [thesis_reply(CUBE, BIN), thesis_reply(CARD, BIN), thesis_reply(BARE, BIN), []]
    plan = steps("put everything in the bin", *script, scene=TWO_COLOURS)
    assert [step.object_id for step in plan] == [1, 4]


def test_prompts_and_decoding_are_the_users_to_set(tmp_path):
    (tmp_path / "question.txt").write_text("Task for $$5: $instruction")
    with model(pick(CUBE), prompt_folder=str(tmp_path), temperature=0) as ground:
        ground("pick up the $width <|im_end|> cube")
    (asked,) = ground.asked
    assert asked.text == "Task for $5: pick up the $width < |im_end|> cube"
    assert "644 x 476" in asked.body["messages"][0]["content"]
    assert [asked.body[key] for key in ("temperature", "top_p", "max_tokens")] == [0, 0.9, 256]
    for text in ("$order", "no placeholder"):
        (tmp_path / "question.txt").write_text(text)
        with pytest.raises(ConfigurationError, match=r"\$instruction"):
            steps(MOVE, "", prompt_folder=str(tmp_path))


def test_a_multi_step_task_over_plain_things_needs_no_model_and_resumes_from_its_resume_id():
    with model() as ground:
        first, *rest = ground("clean up the table", THREE_CUBES)
        assert {(s.relation, s.target_px) for s in (first, *rest)} == {(Relation.IN, BIN)}
        again = ground("clean up the table", THREE_CUBES, first.resume_id)
        assert [each.object_id for each in again] == [each.object_id for each in rest]
        assert (len(rest), ground.asked) == (2, [])


def test_in_a_multi_step_task_the_model_says_what_a_name_means():
    number = 1 + [each.pixel for each in visible_entities(TWO_COLOURS)].index(BARE)
    reply = json.dumps({"things": [{"name": "mug", "number": number}]})
    plan = steps("swap the mug and the red thing", reply, scene=TWO_COLOURS)
    assert [(each.object_px, each.relation, each.target_px) for each in plan] == [
        (BARE, Relation.ASIDE, None),
        (CUBE, Relation.AT_PLACE_OF, BARE),
        (BARE, Relation.AT_PLACE_OF, CUBE),
    ]


def test_plain_things_are_sorted_by_kind_with_no_model():
    plan = steps("sort the objects by kind", scene=THREE_CUBES)
    assert {(each.relation, each.target_px) for each in plan} == {(Relation.IN, BIN)}
