import uuid
from dataclasses import replace
from pathlib import Path

import pytest

pytest.importorskip("torch")
pytest.importorskip("rapidocr")

from embedded_tables import card, solid, table

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.stacking import needs_shallow_grasp
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_reasoning.backends.embedded.reasoner import EmbeddedReasoner
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.task_planning.prediction import scene_after

BIN_M = (0.14, 0.14, 0.05)


def laid(*stacked, **things):
    """The scene and its ids by name. ``stacked`` are pairs: a thing and what it is on or in."""
    scene, ids = table(*things.values()), {name: i for i, name in enumerate(things, start=1)}
    for thing, support in stacked:
        step = Step(task=Task.PLACE, object_id=ids[thing], object_px=(0, 0), object_name="")
        scene = scene_after(replace(step, relation=Relation.ON, target_id=ids[support]), scene)
    return scene, ids


TABLES = {
    "one bin": laid(
        red=solid("box", "red"),
        big=solid("box", "blue", (0.05,) * 3),
        small=solid("box", "green", (0.033,) * 3),
        ball=solid("ball", "yellow", (0.033,) * 3),
        cylinder=solid("cylinder", "purple", (0.035, 0.035, 0.04)),
        bin=solid("bin", "dimgrey", BIN_M),
        mat=card(corners=3, colour=(245, 245, 240)),
    ),
    "two bins": laid(
        red=solid("box", "red"),
        blue=solid("box", "blue"),
        redball=solid("ball", "red"),
        blueball=solid("ball", "blue"),
        spare=card("K"),
        redbin=solid("bin", "red", BIN_M),
        bluebin=solid("bin", "blue", BIN_M),
    ),
    "stacked": laid(
        ("middle", "bottom"),
        ("top", "middle"),
        ("ball", "bin"),
        bottom=solid("box", "blue"),
        middle=solid("box", "green"),
        top=solid("box", "red"),
        ball=solid("ball", "yellow"),
        bin=solid("bin", "dimgrey", BIN_M),
        mat=card(corners=3, colour=(245, 245, 240)),
    ),
}


@pytest.fixture(scope="module")
def ground():
    reasoner = EmbeddedReasoner(EmbeddedSettings(threads=1), load_interpreter())

    def ground(text, scene, conversation_id=""):
        conversation_id = conversation_id or uuid.uuid4().hex
        return reasoner.ground(text, scene, CancelToken(), conversation_id).steps

    yield ground
    reasoner.close()


def told(steps, ids):
    name = {0: "", **{i: name for name, i in ids.items()}}
    return "; ".join(
        f"{name[s.object_id]} {s.relation.value} {name[s.target_id]}".strip()
        if s.relation
        else f"{s.task.value.lower()} {name[s.object_id]}"
        for s in steps
    )


def followed(ground, text, scene, after=scene_after):
    """The steps that an agent would take, asking again wherever a step says so."""
    taken, steps = [], ground(text, scene)
    while steps:
        step, *steps = steps
        taken.append(step)
        scene = after(step, scene)
        if step.resume_id:
            steps = ground(text, scene, step.resume_id)
        assert len(taken) < 20
    return taken


def sentence_groups():
    text = Path(__file__).with_name("multi_step_sentences.txt").read_text(encoding="utf-8")
    groups = [group.splitlines() for group in text.split("\n= ")[1:]]
    return [pytest.param(*head.split(": "), lines, id=head) for head, *lines in groups]


@pytest.mark.parametrize(("name", "plan", "sentences"), sentence_groups())
def test_multi_step_tasks_as_people_type_them(ground, name, plan, sentences):
    scene, ids = TABLES[name]
    wrong = {}
    for text in sentences:
        try:
            plans = told(ground(text, scene), ids), told(followed(ground, text, scene), ids)
        except EdgeVlaError as error:
            if plan != "STILL":
                wrong[text] = error.message
            continue
        if plans != (plan, plan):
            wrong[text] = plans
    assert not wrong, "\n".join(f"{text} -> {result}" for text, result in wrong.items())


def hiding(name, hidden, cover):
    """A table on which one thing shows only once its cover has been moved."""
    whole, ids = TABLES[name]
    seen = [each for each in whole.entities if each.id != ids[hidden]]
    # To the camera, the cover reaches down to the table, though no point of it does.
    top = whole.entity(ids[cover])
    column = replace(
        top,
        support_id=0,
        center_m=top.center_m * (1, 1, 0) + (0, 0, top.top_z_m / 2),
        size_m=top.size_m * (1, 1, 0) + (0, 0, top.top_z_m),
    )

    def after(step, scene):
        if step.object_id == top.id and scene.find(ids[hidden]) is None:
            others = [each for each in scene.entities if each.id != top.id]
            scene = scene_after(step, replace(scene, entities=(*others, top)))
            return replace(scene, entities=(*scene.entities, whole.entity(ids[hidden])))
        return scene_after(step, scene)

    return replace(whole, entities=tuple(column if e is top else e for e in seen)), ids, after


TABLES["covered"] = laid(
    ("lid", "blue"),
    blue=solid("box", "blue", (0.035,) * 3),
    lid=solid("cylinder", "red", (0.06, 0.06, 0.03)),
    green=solid("box", "green"),
    bin=solid("bin", "dimgrey", BIN_M),
)


@pytest.mark.parametrize(
    ("text", "plan"),
    [
        ("put everything in the bin", "lid in bin; green in bin; blue in bin"),
        ("put all the cubes in the bin", "green in bin; lid aside; blue in bin"),
        ("put the blue cube in the bin", "lid aside; blue in bin"),
        ("pick up the cube under the red cylinder", "lid aside; pick blue"),
        ("put the cylinder in the bin, then point at the blue cube", "lid in bin; point blue"),
        ("put everything except the cylinder in the bin", "green in bin"),
    ],
)
def test_an_uncovered_object_joins_the_set_being_moved(ground, text, plan):
    scene, ids, after = hiding("covered", "blue", "lid")
    assert told(followed(ground, text, scene, after), ids) == plan


def test_a_search_that_finds_nothing_ends(ground):
    scene, _, after = hiding("covered", "blue", "lid")
    with pytest.raises(EdgeVlaError, match="purple cube") as caught:
        followed(ground, "put the purple cube in the bin", scene, after)
    assert caught.value.code is ErrorCode.NOT_FOUND


@pytest.mark.parametrize(
    "text",
    [
        "move the green cube to the zebra",
        "put the zebra in the bin",
        "put the blue cube on the zebra",
        "put the cylinder in the bin, then point at the zebra",
        "put all the cubes in the bin, then put the cylinder on the K",
    ],
)
def test_nothing_is_lifted_for_what_a_search_could_not_find(ground, text):
    with pytest.raises(EdgeVlaError, match=r'cannot find "(zebra|K)"'):
        ground(text, hiding("covered", "blue", "lid")[0])


def test_a_tall_object_causes_no_search_and_no_slow_grasp(ground):
    scene, _ = laid(tall=solid("box", "red", (0.05, 0.05, 0.08)), bin=solid("bin", "grey", BIN_M))
    tall, container = scene.entities
    shift_m = (*(scene.camera.optical_to_base[:2, 3] - tall.center_m[:2]), 0)
    tall = replace(
        tall,
        center_m=tall.center_m + shift_m,
        footprint_m=tall.footprint_m + shift_m[:2],
        points_m=tall.points_m[:-1] + shift_m,  # Only its top shows.
    )
    scene = replace(scene, entities=(tall, container))
    with pytest.raises(EdgeVlaError, match="cannot find"):
        ground("put the blue cube in the bin", scene)
    (plain,) = ground("put the red box in the bin", scene)
    (search,) = ground("pick up the blue cube under the red box", scene)
    assert [needs_shallow_grasp(each, scene) for each in (plain, search)] == [False, True]


def test_a_sliver_of_depth_noise_is_not_searched_under(ground):
    scene, ids, _ = hiding("covered", "blue", "lid")
    lid = scene.entity(ids["lid"])
    sliver = replace(lid, size_m=lid.size_m * (0.05, 0.4, 1))
    scene = replace(scene, entities=tuple(sliver if e is lid else e for e in scene.entities))
    with pytest.raises(EdgeVlaError, match="cannot find"):
        ground("put the blue cube in the bin", scene)


def test_a_later_step_follows_the_observed_scene_and_not_the_prediction(ground):
    scene, ids = TABLES["one bin"]
    text = "put the ball in the bin, then pick up the cube nearest the cylinder"
    first, second = ground(text, scene)
    assert second.object_id == ids["small"]
    meddling = replace(
        first, object_id=ids["red"], relation=Relation.NEAR, target_id=ids["cylinder"]
    )
    now = scene_after(meddling, scene_after(first, scene))
    assert told(ground(text, now, first.resume_id), ids) == "pick red"


def test_an_object_with_no_bin_is_reported_after_the_others_are_sorted(ground):
    scene, ids = laid(
        red=solid("box", "red"), green=solid("box", "green"), bin=solid("bin", "red", BIN_M)
    )
    for text in ("put each cube in the bin of the same colour", "sort the cubes by colour"):
        (step,) = ground(text, scene)
        assert told([step], ids) == "red in bin"
        assert "green cube" in step.note
        with pytest.raises(EdgeVlaError, match='"green cube" stays') as caught:
            ground(text, scene_after(step, scene), step.resume_id)
        assert caught.value.code is ErrorCode.NOT_FOUND


def test_an_unknown_resume_id_is_an_error(ground):
    with pytest.raises(EdgeVlaError, match="lost track"):
        ground("clear the table", TABLES["one bin"][0], "resume:0")
