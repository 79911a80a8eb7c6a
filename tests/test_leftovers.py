"""Sets and occupied targets, from rendered frames through the real perception and planner.

The only stand-in is the hand, which moves the topmost solid at the place where it would grasp.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

sys.path += [
    str(Path(__file__).parents[1] / f"edge_vla_{package}" / "test")
    for package in ("perception", "reasoning")
]

from model_free_reasoner import ModelFreeReasoner
from synthetic_table import BLUE, GREEN, RED, WHITE, Solid, arm_over, card, glyph, open_bin, render
from synthetic_table import OVERHEAD as POSE

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.flush_cubes import part_of_row
from edge_vla_common.scene_analysis.stacking import needs_end_grasp, needs_shallow_grasp
from edge_vla_common.types.plan import Relation, Task
from edge_vla_perception.perceiver import Perceiver
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.interpreters import load_interpreter

CUBE = (0.036,) * 3
BIN = open_bin((0.6, 0.27), side=0.2)
LONE = Solid((0.65, -0.3), CUBE)
UNDER_CAMERA = (0.51, -0.02)
REDDISH_ORANGE = Solid((0.4, -0.2), CUBE, (215, 62, 25))
ALL_CUBES = "put all the cubes in the bin"


class Cell:
    def __init__(self, *solids, noise_seed=None):
        self.solids, self.moved, self.noise_seed = list(solids), [], noise_seed
        self.perceiver = Perceiver()
        self.reasoner = ModelFreeReasoner(load_interpreter(), Recogniser())
        self.spots = {
            Relation.IN: iter([(x, y) for x in (0.545, 0.6, 0.655) for y in (0.23, 0.31)]),
            Relation.ASIDE: iter([(0.3, 0.3), (0.3, 0.15), (0.75, 0.0)]),
        }
        self.look()

    def look(self, held_id=0):
        frame = render([*BIN, *self.solids], noise_seed=self.noise_seed)
        self.scene = self.perceiver.perceive(frame, POSE, arm_over((0, 0), held_id=held_id)[1])

    def plan(self, words, conversation_id=""):
        plan = self.reasoner.ground(words, self.scene, CancelToken(), conversation_id)
        self.remark = plan.remark
        return plan.steps

    def say(self, words):
        """Carry the words out, and return the error that ends the goal, or None if it is done."""
        try:
            steps = self.plan(words)
            while steps:
                step, *steps = steps
                self.take(step)
                steps = self.plan(words, step.resume_id) if step.resume_id else steps
        except EdgeVlaError as error:
            return error
        return None

    def take(self, step):
        thing = self.scene.entity(step.object_id)
        at = part_of_row(thing, 0, 1) if needs_end_grasp(step, self.scene) else thing
        eye = np.array([*at.center_m[:2], 1.0])
        solid = min(self.solids, key=lambda each: each.hit(eye, np.array([[0, 0, -1.0]]))[0])
        self.solids = [each for each in self.solids if each is not solid]
        self.perceiver.note_held(thing.id)
        if needs_shallow_grasp(step, self.scene):
            self.look(thing.id)
            thing = self.scene.entity(thing.id)
        assert thing.height_m == pytest.approx(solid.size[2], abs=0.005), "It would be dropped."
        floor_m = 0.005 if step.relation is Relation.IN else 0.0
        spot = next(self.spots[step.relation]) if step.relation in self.spots else step.spot_m
        self.solids.append(replace(solid, at=spot, bottom=floor_m))
        self.moved.append(step.relation.value)
        assert len(self.moved) < 10
        self.look()

    @property
    def left(self):
        """The sizes of the solids that are not in the bin."""
        return [each.size for each in self.solids if each.bottom != 0.005]


def row(count, yaw_deg=0.0):
    step = CUBE[0] * np.array([np.cos(np.radians(yaw_deg)), np.sin(np.radians(yaw_deg))])
    return [Solid(tuple((0.38, -0.15) + i * step), CUBE, RED, yaw_deg) for i in range(count)]


def stack(count):
    return [Solid((0.42, -0.1), CUBE, bottom=i * CUBE[2]) for i in range(count)]


def covered(at):
    return [Solid(at, CUBE), Solid(at, (0.055, 0.07, 0.015), GREEN, bottom=CUBE[2])]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "solids"),
    [
        (ALL_CUBES, row(3, yaw_deg=25)),
        (ALL_CUBES, stack(2)),
        ("put everything in the bin", row(2)),
        ("tidy up", stack(3)),
        ("put everything in the bin", covered(UNDER_CAMERA)),
    ],
)
def test_flush_and_covered_things_are_moved_one_by_one(words, solids):
    cell = Cell(LONE, *solids)
    assert (cell.say(words), cell.left) == (None, [])


@pytest.mark.parametrize("size", [(0.072, 0.036, 0.036), (0.036, 0.036, 0.072)])
def test_a_box_that_proves_to_be_one_thing_is_put_back(size):
    cell = Cell(LONE, box := Solid((0.4, -0.1), size))
    assert (cell.say(ALL_CUBES), cell.moved) == (None, ["in", "aside", "at_place_of"])
    assert (cell.left, cell.solids[-1].at) == ([size], pytest.approx(box.at, abs=0.003))
    assert 'I lifted "red box" to check it' in cell.remark


def test_a_slim_bar_and_a_cylinder_that_no_cube_fits_under_cause_no_question():
    bar = Solid((0.4, -0.2), (0.076, 0.019, 0.019), BLUE)
    cell = Cell(LONE, bar, Solid(UNDER_CAMERA, (0.042, 0.042, 0.06), GREEN, shape="cylinder"))
    assert (cell.say(ALL_CUBES), cell.moved) == (None, ["in"])
    assert re.fullmatch(r"I took the blue box at the [a-z ]+ for one piece\.", cell.remark)


@pytest.mark.parametrize(
    "cover",
    [
        Solid(UNDER_CAMERA, (0.055, 0.07, 0.041), GREEN),
        Solid(UNDER_CAMERA, (0.049, 0.049, 0.06), GREEN, shape="cylinder"),
    ],
)
def test_what_could_hide_a_cube_only_within_tolerance_causes_no_question(cover):
    cell = Cell(LONE, cover)
    assert (cell.say(ALL_CUBES), cell.moved) == (None, ["in"])


@pytest.mark.parametrize(("words", "asks"), [("the red cubes", False), ("all the red cubes", True)])
def test_a_row_needs_unseen_members_only_if_all_are_asked_for(words, asks):
    in_line = [Solid((0.4, y), CUBE) for y in (-0.25, -0.18)]
    cell = Cell(*in_line, *covered(UNDER_CAMERA))
    (step,) = cell.plan(f"line up {words}")
    if asks:
        with pytest.raises(EdgeVlaError, match="Should I look under the green"):
            cell.plan("proceed", step.resume_id)
    else:
        assert cell.plan("proceed", step.resume_id) == ()
        assert "I did not look under the green" in cell.remark


def test_with_no_cube_to_compare_with_a_row_is_a_question():
    cell = Cell(*row(2))
    question = cell.say(ALL_CUBES)
    assert (question.code, cell.moved) == (ErrorCode.NEEDS_CONFIRMATION, [])
    assert "red box" in question.message
    assert (cell.say("yes"), cell.left) == (None, [])


def test_a_place_that_cannot_be_seen_is_asked_about_after_the_rest_is_done():
    cell = Cell(LONE, *(solids := covered(UNDER_CAMERA)))
    question = cell.say("put all the red cubes in the bin")
    assert (question.code, cell.moved) == (ErrorCode.NEEDS_CONFIRMATION, ["in"])
    assert "look under the green" in question.message
    assert (cell.say("oui"), cell.left) == (None, [solids[1].size])


@pytest.mark.parametrize(
    ("words", "at", "noise_seed"),
    [
        ("put all the red cubes in the bin", (0.42, -0.15), 1),
        ("put everything but the green things in the bin", UNDER_CAMERA, None),
    ],
)
def test_done_names_the_cover_of_a_member_that_could_not_be_seen(words, at, noise_seed):
    cell = Cell(LONE, *covered(at), noise_seed=noise_seed)
    assert (cell.say(words), CUBE in cell.left) == (None, True)
    assert "I did not look under the green" in cell.remark


@pytest.mark.parametrize("noise_seed", [None, 1])
def test_only_clean_depth_shows_that_nothing_is_under_a_box(noise_seed):
    cell = Cell(LONE, Solid((0.4, -0.25), (0.055, 0.075, 0.05), GREEN), noise_seed=noise_seed)
    assert (cell.say(ALL_CUBES), cell.moved) == (None, ["in"])
    assert ("I did not look under the green box" in cell.remark) == bool(noise_seed)


def cut_off_cylinder():
    """A cylinder whose top is cut by the image's border."""
    camera = Cell().scene.camera
    xs = np.arange(0.5, 1.2, 0.002)
    rows = np.array([camera.project(np.array([x, -0.1, 0.05]))[1] for x in xs])
    x = xs[np.abs(rows - camera.intrinsics.height).argmin()] - 0.005
    return Solid((x, -0.1), (0.05, 0.05, 0.05), BLUE, shape="cylinder")


@pytest.mark.parametrize(
    ("words", "doubtful"),
    [
        ("put everything but the cylinders in the bin", cut_off_cylinder),
        ("everything that is not a cylinder goes in the bin", cut_off_cylinder),
        ("put everything except the orange things in the bin", lambda: REDDISH_ORANGE),
    ],
)
def test_what_may_be_an_exception_is_moved_only_after_a_yes(words, doubtful):
    cell = Cell(LONE, solid := doubtful())
    question = cell.say(words)
    assert (question.code, cell.left) == (ErrorCode.NEEDS_CONFIRMATION, [solid.size])
    assert "may be one of the exceptions" in question.message
    assert (cell.say("yes"), cell.left) == (None, [])


class FruitRecogniser(Recogniser):
    """Scores red as clearly fruit and green as barely so, and keeps the best as a model does."""

    def match(self, wanted, among, scene):
        if not wanted.name.startswith("fruit"):
            return super().match(wanted, among, scene)
        red, green = ([e for e in among if self.main_colour(e) == c] for c in ("red", "green"))
        return Matches(red or green)


def test_a_near_match_of_a_name_is_left_to_the_user():
    cell = Cell(LONE, Solid((0.4, -0.2), CUBE, GREEN), Solid((0.4, 0.0), CUBE, BLUE))
    cell.reasoner.recogniser = FruitRecogniser()
    question = cell.say("put all the fruit in the bin")
    assert question.message.endswith("Should I move the green cube too?")
    assert (cell.say("yes"), cell.moved) == (None, ["in", "in"])


@pytest.mark.parametrize(
    ("words", "doubtful"),
    [
        (ALL_CUBES, Solid((0.4, -0.2), (0.036, 0.047, 0.036), BLUE)),
        ("put all the red things in the bin", Solid((0.4, -0.2), CUBE, (215, 85, 25))),
    ],
)
def test_a_doubtful_shape_or_colour_is_left_to_the_user(words, doubtful):
    cell = Cell(LONE, doubtful)
    assert (cell.say(words).code, cell.left) == (ErrorCode.NEEDS_CONFIRMATION, [doubtful.size])
    assert (cell.say("yes please"), cell.left) == (None, [])


def test_a_thing_with_no_depth_is_asked_about():
    cell = Cell(LONE, Solid((0.4, -0.2), (0.05, 0.05, 0.001), BLUE))
    (step,) = cell.plan(ALL_CUBES)
    cell.take(step)
    (flat,) = (each for each in cell.scene.entities if each.is_flat)
    shiny = replace(flat.spanning(0, 0.05), points_m=np.zeros((0, 3)))
    entities = tuple(shiny if each is flat else each for each in cell.scene.entities)
    cell.scene = replace(cell.scene, entities=entities)
    with pytest.raises(EdgeVlaError, match=r"blue object .* gives no depth"):
        cell.plan(ALL_CUBES, step.resume_id)


def test_a_disc_that_is_too_flat_to_grip_is_named():
    cell = Cell(LONE, Solid((0.4, -0.2), (0.04, 0.04, 0.0015), BLUE, shape="cylinder"))
    assert "blue disc" in cell.say("put everything in the bin").message
    assert cell.moved == ["in"]


@pytest.mark.parametrize("noise_seed", [None, 1])
def test_cards_and_plain_bystanders_cause_no_question(noise_seed):
    cards = card((0.35, 0.2), glyph("K")), card((0.35, -0.3), GREEN)
    others = (
        Solid((0.45, -0.15), (0.04,) * 3, BLUE, shape="sphere"),
        Solid(UNDER_CAMERA, (0.036, 0.036, 0.05), GREEN, shape="cylinder"),
        Solid((0.68, -0.12), (0.05, 0.075, 0.05), WHITE),
    )
    cell = Cell(LONE, *cards, *others, noise_seed=noise_seed)
    assert (cell.say(ALL_CUBES), cell.moved) == (None, ["in"])


@pytest.mark.parametrize(("noise_seed", "least_m"), [(None, 0.003), (2, 0.006)])
def test_thin_parts_are_part_of_everything_and_cards_are_not(noise_seed, least_m):
    parts = [
        Solid((0.4, -0.2), (0.024, 0.024, least_m), WHITE, shape="cylinder"),
        Solid((0.4, -0.05), (0.013, 0.013, 0.008), (20, 20, 20), shape="cylinder"),
        Solid((0.6, -0.1), (0.04, 0.06, least_m), GREEN, yaw_deg=30),
        Solid((0.65, -0.3), (0.09, 0.12, max(least_m, 0.005)), BLUE),
    ]
    cell = Cell(*parts, card((0.35, 0.2), glyph("K")), noise_seed=noise_seed)
    found = [cell.scene.entity(step.object_id) for step in cell.plan("put everything in the bin")]
    assert sorted((*each.center_m[:2].round(2), each.height_m) for each in found) == [
        pytest.approx((*each.at, each.size[2]), abs=0.002) for each in parts
    ]


def test_a_which_one_question_after_some_moves_does_not_repeat_them():
    cell = Cell(LONE, Solid((0.4, -0.2), CUBE, BLUE))
    first, _ = cell.plan("put the red cube in the bin, then point at the cube nearest the robot")
    cell.solids.append(Solid((0.4, 0.2), CUBE, GREEN))  # It is just as near.
    cell.take(first)
    with pytest.raises(EdgeVlaError, match="Which one"):
        cell.plan("the same instruction", first.resume_id)
    (step,) = cell.plan("the green one")
    assert (step.task, step.object_id) == (Task.POINT, max(e.id for e in cell.scene.entities))


def occupied(mat_m=0.08):
    mat = card((0.4, 0.1), GREEN, size=(mat_m, mat_m))
    return Cell(LONE, mat, Solid((0.4, 0.1), (0.05,) * 3, BLUE, shape="cylinder", bottom=0.001))


def relations(steps):
    return [(step.object_name, step.relation.value) for step in steps]


ON_THE_MAT = "put the red cube on the green card"


def test_a_target_is_cleared_only_after_a_yes():
    cell = occupied()
    for yes in ("yes", "Sí, por favor", "ja bitte", "oui, merci"):
        question = cell.say(ON_THE_MAT)
        assert question.code is ErrorCode.NEEDS_CONFIRMATION
        assert '"blue cylinder" is on "green card"' in question.message
        assert relations(cell.plan(yes)) == [("blue cylinder", "aside"), ("red cube", "on")]
    for reply in ("no", "nein danke", "non", "ok, no", "yes but not now", "point at the red cube"):
        cell.say(ON_THE_MAT)
        if reply.startswith("point"):
            cell.plan(reply)
        else:
            assert cell.say(reply).code in (ErrorCode.PROHIBITED, ErrorCode.NOT_UNDERSTOOD)
        assert cell.say("yes").code is not ErrorCode.NEEDS_CONFIRMATION  # The question is gone.
    cell.say(ON_THE_MAT)
    assert cell.say("ok?").code is ErrorCode.UNSUPPORTED
    assert cell.moved == []


def test_a_target_with_room_or_words_that_allow_it_need_no_question():
    assert relations(occupied(0.2).plan(ON_THE_MAT)) == [("red cube", "on")]
    cell = occupied()
    for words in (
        f"clear the green card, then {ON_THE_MAT}",
        "replace the cylinder with the red cube",
        f"{ON_THE_MAT} and the cylinder in the bin",
    ):
        assert relations(cell.plan(words))[0][1] == "aside"
