"""Every constraint of a description is checked, with a recogniser that needs no model."""

from dataclasses import replace

import numpy as np
import pytest
from embedded_tables import solid, table

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.description import Anchor, Description, Ranking, Region
from edge_vla_reasoning.grounding.consent import ConfirmationError, Consent
from edge_vla_reasoning.grounding.grounder import Grounder
from edge_vla_reasoning.grounding.labels import spells
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.references import ask_about_look_alikes

SMALL, BIG, BIN_SIZE = (0.03,) * 3, (0.05,) * 3, (0.12, 0.12, 0.04)
YOUR_RIGHT = Region("side", ("right",), "robot")


def laid_out(*placed):
    """A table of (thing, x, y). The robot's right is -y, which is the picture's left."""
    scene, entities = table(*(thing for thing, *_ in placed)), []
    for entity, (_, x, y) in zip(scene.entities, placed, strict=True):
        shift_m = (x - entity.center_m[0], y - entity.center_m[1], 0)
        entities.append(entity.moved(make_transform(np.eye(3), shift_m)))
    return replace(scene, entities=tuple(entities))


def thing(text, form="cube", **fields):
    plain = {"name": form, "only_form": True} if form else {}
    return Description(text=text, form=form, **plain | fields)


def cube(text="cube", **fields):
    return thing(text, **fields)


def near(relation, landmark, **fields):
    return cube(anchors=(Anchor(relation, landmark, **fields),))


BALL, GREEN = thing("ball", "ball"), thing("cylinders", "cylinder", several=True)


@pytest.fixture(scope="module")
def scene():
    scene = laid_out(
        (solid("box", "red", SMALL), 0.30, -0.38),
        (solid("box", "red", SMALL), 0.42, -0.10),
        (solid("box", "red", SMALL), 0.25, 0.10),
        (solid("box", "red", BIG), 0.55, -0.10),
        (solid("ball", "yellow"), 0.50, -0.10),
        (solid("cylinder", "green"), 0.25, 0.03),
        (solid("cylinder", "green", (0.03, 0.03, 0.08)), 0.25, 0.17),
        (solid("bin", "blue", BIN_SIZE), 0.70, 0.10),
        (solid("bin", "grey", BIN_SIZE), 0.70, 0.30),
        (solid("box", "black", (0.02, 0.1, 0.02)), 0.70, 0.30),
    )
    return replace(scene, entities=(*scene.entities[:-1], replace(scene.entity(10), support_id=9)))


def ids(wanted, scene, **options):
    return [e.id for e in Grounder(scene, Recogniser(), **options).select(wanted, scene.entities)]


CASES = {
    "your right": (cube(regions=(YOUR_RIGHT,), several=True), [1, 2, 4]),
    "my right": (cube(regions=(Region("side", ("right",)),)), [3]),
    "corner": (cube(regions=(Region("corner"),)), [1]),
    "closest on your right": (cube(regions=(YOUR_RIGHT,), rankings=(Ranking("inner"),)), [2]),
    "your leftmost": (cube(rankings=(Ranking("left", viewpoint="robot"),)), [3]),
    "front": (cube(rankings=(Ranking("front"),)), [4]),
    "your front": (cube(rankings=(Ranking("front", viewpoint="robot"),)), [3]),
    "in front of": (near("in_front_of", BALL), [4]),
    "behind, for the robot": (near("behind", BALL, viewpoint="robot"), [4]),
    "touching": (near("touching", BALL), [4]),
    "among": (near("among", GREEN), [3]),
    "next to two": (near("near", replace(GREEN, count=2, any_will_do=True)), [3]),
    "next to three": (near("near", replace(GREEN, count=3, any_will_do=True)), []),
    "apart from the others": (near("apart_from", cube(is_rest=True, several=True)), [1, 3]),
    "farthest from the others": (near("farthest", cube(is_rest=True, several=True)), [1]),
    "left of the others": (near("left_of", cube(is_rest=True, several=True)), [1]),
    "alone": (cube(states=("alone",)), [1]),
    "empty": (thing("bin", "container", states=("empty",)), [8]),
    "occupied": (thing("bin", "container", states=("occupied",)), [9]),
    "lying": (thing("block", "block", states=("lying",)), [10]),
    "two small": (
        cube("small cubes", rankings=(Ranking("least"),), several=True, count=2, any_will_do=True),
        [1, 2, 3],
    ),
    "small and nearest": (
        replace(near("nearest", BALL), text="small cube", rankings=(Ranking("least"),)),
        [2],
    ),
    "largest part": (thing("largest part", "", name="part", rankings=(Ranking("most"),)), [4]),
    "long": (thing("long block", "block", name="long block", only_form=False), [10]),
}


@pytest.mark.parametrize(("wanted", "expected"), CASES.values(), ids=CASES)
def test_instructions_and_queries_check_each_constraint(scene, wanted, expected):
    assert ids(wanted, scene) == expected
    found = Grounder(scene, Recogniser()).select_all(wanted, scene.entities)
    assert [each.id for each in found] == expected


def test_a_pronoun_as_a_landmark(scene):
    wanted = near("nearest", Description(text="it", pronoun="it"))
    assert ids(wanted, scene, pronouns={"it": [2]}) == [4]
    with pytest.raises(EdgeVlaError, match='what "it" is'):
        ids(wanted, scene)


@pytest.mark.parametrize(
    ("wanted", "quoted"),
    [
        (cube(unchecked=("that I made",)), "that I made"),
        (cube("heavy cube", name="heavy cube", only_form=False), "heavy"),
        (
            cube("cube with a sticker", name="cube with a sticker", only_form=False),
            "with a sticker",
        ),
        (cube("cube with the logo"), "with the logo"),
        (cube("left cube", rankings=(Ranking("left"),)), "left"),
    ],
)
def test_a_lone_candidate_that_is_not_confirmed_needs_a_yes(wanted, quoted):
    scene, recogniser = laid_out((solid("box", "red"), 0.4, 0.3)), Recogniser()
    assert ids(wanted, scene) == []
    with pytest.raises(ConfirmationError) as caught:
        ask_about_look_alikes(wanted, scene, recogniser)
    assert caught.value.message == f'I cannot confirm "{quoted}". Do you mean the red cube?'
    recogniser.consent = Consent(caught.value.permissions)
    assert Grounder(scene, recogniser).select(wanted, scene.entities) == [scene.entity(1)]


def test_the_only_cube_is_the_small_one_but_is_not_on_your_right():
    scene = laid_out((solid("box", "red", BIG), 0.4, 0.3))
    assert ids(cube("small cube", rankings=(Ranking("least"),)), scene) == [1]
    assert ids(cube(regions=(YOUR_RIGHT,)), scene) == []


def test_a_big_cube_is_not_small_for_being_the_only_one_there(scene):
    wanted = replace(near("touching", BALL), text="small cube", rankings=(Ranking("least"),))
    assert ids(wanted, scene) == []


def test_an_exception_that_cannot_be_checked_is_not_ignored(scene):
    defective = Description(text="defective ones", unchecked=("defective",), several=True)
    with pytest.raises(EdgeVlaError, match='which fits "defective"') as caught:
        ids(cube(several=True, excluded=(defective,)), scene)
    assert caught.value.code is ErrorCode.NOT_UNDERSTOOD


def test_an_ordinal_selects_only_if_the_direction_does_not_matter():
    scene = laid_out(*((solid("box", "red"), 0.4, y) for y in (-0.2, 0.0, 0.2)))
    assert [ids(cube(ordinal=place), scene) for place in (1, 2, 3, 4)] == [[], [2], [], []]
    doubt = Grounder(scene, Recogniser()).in_doubt(cube("third cube", ordinal=3), scene.entities)
    assert doubt == ('I cannot tell which fits "third cube"', list(scene.entities))


def test_findings_name_the_constraint_that_ruled_out_each_entity():
    red, blue = solid("box", "red"), solid("box", "blue")
    scene = laid_out((red, 0.4, 0.3), (blue, 0.4, -0.3), (solid("ball", "red"), 0.6, -0.3))
    wanted, recogniser = cube("red cube", colours=("red",), regions=(YOUR_RIGHT,)), Recogniser()
    assert Grounder(scene, recogniser).select(wanted, scene.entities) == []
    assert recogniser.finding_lines() == (
        '"red cube on your right side":',
        '  #1 red cube: ruled out by "on your right side"; red 100%',
        "  #2 blue cube: ruled out by its colour; red 0%",
        "  #3 red ball: ruled out by its shape; red 100%",
    )


@pytest.mark.parametrize(
    ("term", "printed", "expected"),
    [
        ("a113", "A-113", True),
        ("a113", "LOT A 113", True),
        ("1043", "PN-1043", True),
        ("a", "KIT A", True),
        ("a", "A-113", False),
        ("m6", "M60", False),
        ("12v", "1.2V", False),
        ("4711", "4712", False),
    ],
)
def test_a_code_is_spelt_exactly(term, printed, expected):
    assert spells(term, printed) is expected
