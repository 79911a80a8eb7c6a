import base64
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from toy_agent import ToyAgent, ToyModels
from toy_table import BALL, CUBE, MAT, ToyTable, step, thing

from edge_vla_agent.state import copy_taught_things
from edge_vla_agent.teaching.pictures import cut_out, decode_photo
from edge_vla_agent.teaching.store import View
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.plan import Plan, Task
from edge_vla_common.types.queries import Answer, Embeddings, EntityLabel
from edge_vla_common.types.result import Outcome
from edge_vla_common.types.taught import MATCH_PREFIX, POSSIBLE_PREFIX

RED, BLUE, NEW = (200, 30, 30), (30, 60, 200), 9


class EmbeddingModels(ToyModels):
    """A picture's embedding tells only whether its thing is a square or a long bar."""

    error = None

    def find(self, description, scene, cancel):
        ids = scene.recognitions.get(MATCH_PREFIX + description.removeprefix("the "))
        if ids is None:
            return super().find(description, scene, cancel)
        return Answer("", tuple(EntityLabel(each, "spacer") for each in ids))

    def embed(self, texts, pictures, cancel):
        if self.error:
            raise self.error
        vectors = [np.eye(2)[int((each != 128).any(axis=2).mean() > 0.5)] for each in pictures]
        return Embeddings("toy", np.zeros((0, 2)), np.array(vectors))


def painted(entity, colour=RED, rows=180):
    picture = np.zeros((224, 224, 4), np.uint8)
    picture[20 : 20 + rows, 20:200] = (*colour, 255)
    return replace(entity, picture=picture)


def photo(kind="JPEG", **options):
    """An upright red bar on white, in a file that is wider than it is tall."""
    image, file = Image.new("RGB", (1600, 1200), "white"), io.BytesIO()
    image.paste(RED, (650, 200, 950, 1000))
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_VLA_STATE", str(tmp_path))
    return tmp_path


@pytest.fixture
def toy():
    table = ToyTable()
    colours = {CUBE: RED, MAT: (230, 230, 230), BALL: BLUE}
    table.things = {key: painted(each, colours[key]) for key, each in table.things.items()}
    return ToyAgent(table=table, models=EmbeddingModels())


def say(toy, words, **fields):
    return toy.call("execute_instruction", {"instruction": words}, **fields)


def spacers(toy, prefix=MATCH_PREFIX):
    scene = toy.agent.taught.annotate(toy.table.observe(None), "spacer", CancelToken())
    return scene.recognitions.get(prefix + "spacer")


def test_this_is_asked_about_among_several_and_nothing_moves(toy):
    assert say(toy, "this is the spacer").code is ErrorCode.AMBIGUOUS
    assert say(toy, "the ball").outcome is Outcome.DONE
    assert (spacers(toy), toy.table.skills) == ((BALL,), [])


@pytest.mark.parametrize("how", ["held", "alone", "new", "handled"])
def test_this_is_the_one_thing_that_stands_out(toy, how):
    table, expected = toy.table, "cube"
    if how == "held":
        assert toy.call("pick", {"thing": CUBE}).ok
    elif how == "alone":
        table.things = {CUBE: table.things[CUBE]}
    elif how == "new":
        toy.call("describe_scene")
        table.things[NEW], expected = painted(thing(NEW, 0.5, 0.3)), "lid"
    else:
        assert toy.call("point", {"thing": CUBE}).ok
    table.skills.clear()
    assert f"I have learnt the {expected}" in say(toy, "this is called a spacer").message
    assert table.skills == []


@pytest.mark.parametrize(
    "other",
    [
        painted(thing(NEW, 0.5, 0.3), (220, 110, 30)),
        painted(thing(NEW, 0.5, 0.3, side=0.06)),
        painted(thing(NEW, 0.5, 0.3), rows=60),
        painted(replace(thing(NEW, 0.5, 0.3), points_m=np.array([[0.5, 0.3, 0.035]]))),
    ],
    ids=["colour", "size", "picture", "dome"],
)
def test_a_name_survives_a_restart_and_fits_nothing_that_differs(toy, other):
    say(toy, "the cube is the spacer")
    toy.table.things[NEW] = other
    restarted = ToyAgent(table=toy.table, models=EmbeddingModels())
    assert spacers(restarted) == (CUBE,)
    del toy.table.things[CUBE]
    assert spacers(restarted) == ()


def test_the_same_colours_in_another_pattern_are_another_thing(toy):
    for key, blue in ((CUBE, np.s_[20:110, 20:200]), (BALL, np.s_[65:155, 20:200])):
        toy.table.things[key] = painted(toy.table.things[key])
        toy.table.things[key].picture[blue] = (*BLUE, 255)
    say(toy, "the cube is the spacer")
    assert spacers(toy) == (CUBE,)


def test_a_name_is_extended_replaced_or_forgotten_only_when_that_is_said(toy):
    say(toy, "the cube is the spacer")
    assert "another view, or another thing" in say(toy, "the ball is the spacer").message
    for words in ("the ball is also the spacer", "forget the spacer"):
        assert say(toy, words, dry_run=True).outcome is Outcome.PLANNED
    assert spacers(toy) == (CUBE,)
    for words, ids in [
        ("the ball is also the spacer", (CUBE, BALL)),
        ("forget the name spacers", None),
    ]:
        assert (say(toy, words).outcome, spacers(toy)) == (Outcome.DONE, ids)
    assert say(toy, "forget the spacer").code is ErrorCode.NOT_FOUND


@pytest.mark.parametrize("name", ["cube", "red", "../../spacer", "spacer and put it in the bin"])
def test_an_ordinary_word_or_a_path_is_no_name(toy, state, name):
    assert not toy.call("teach_thing", {"name": name, "thing": CUBE}).ok
    assert not list(state.rglob("things/*.json"))


@pytest.mark.parametrize("change", [{"format": 2}, {"views": [{"png": "AAAA"}]}])
def test_a_file_that_cannot_be_read_is_reported_and_kept(toy, state, change):
    say(toy, "the cube is the spacer")
    (path,) = state.rglob("things/*.json")
    path.write_text(text := json.dumps(json.loads(path.read_text()) | change))
    assert path.name in toy.call("list_things").message
    assert say(toy, "the cube is the spacer instead").code is ErrorCode.STORAGE_FAILED
    assert path.read_text() == text


def test_a_file_of_format_1_is_read(toy, state):
    say(toy, "the cube is the spacer")
    (path,), file = state.rglob("things/*.json"), io.BytesIO()
    Image.fromarray(toy.table.things[BALL].picture).save(file, "PNG")
    view = {"png": base64.b64encode(file.getvalue()).decode(), "size_m": [0.04] * 3, "label": ""}
    path.write_text(json.dumps({"format": 1, "name": "spacer", "views": [view]}))
    assert spacers(ToyAgent(table=toy.table, models=EmbeddingModels())) == (BALL,)


def test_a_site_rule_protects_a_thing_as_soon_as_it_has_the_name(toy, state):
    rules = state / "rules.yaml"
    rules.write_text("format: 1\nnever_move: [{name: gauge, reason: Set, thing: the spacer}]")
    toy = ToyAgent(table=toy.table, models=EmbeddingModels(), rules=str(rules))
    assert toy.call("pick", {"thing": CUBE}, dry_run=True).ok
    say(toy, "the cube is the spacer")
    assert toy.call("pick", {"thing": CUBE}).code is ErrorCode.RULE_VIOLATED


def test_without_embeddings_only_the_taught_name_fails(toy):
    say(toy, "the cube is the spacer")
    models = EmbeddingModels()
    models.error = EdgeVlaError(ErrorCode.MODEL_UNAVAILABLE, "It is not installed.")
    toy = ToyAgent(table=toy.table, models=models)
    assert toy.call("find", {"description": "the ball"}).ok
    assert "I need SigLIP2" in toy.call("find", {"description": "the spacers"}).message


def test_photographs_teach_all_or_nothing(toy):
    toy.table.things[NEW] = painted(thing(NEW, 0.5, 0.3), rows=60)
    good = base64.b64encode(photo()).decode()
    assert not toy.call("teach_thing", {"name": "spacer", "pictures": [good, "AAAA"]}).ok
    assert spacers(toy) is None
    assert toy.call("teach_thing", {"name": "spacer", "pictures": [good]}).ok
    assert spacers(toy, POSSIBLE_PREFIX) == (NEW,)


@pytest.mark.parametrize(("reply", "ids"), [("yes", (NEW,)), ("point at the lid", ())])
def test_a_plain_photograph_needs_one_yes(toy, monkeypatch, reply, ids):
    def ground(words, *_):
        if "spacer" in words:
            raise EdgeVlaError(ErrorCode.NEEDS_CONFIRMATION, "Do you mean the lid?")
        return Plan((replace(step(), task=Task.POINT, relation=None, object_id=NEW),))

    toy.table.things[NEW] = painted(thing(NEW, 0.5, 0.3), rows=60)
    monkeypatch.setattr(toy.table, "ground", ground)
    toy.call("teach_thing", {"name": "spacer", "pictures": [base64.b64encode(photo()).decode()]})
    assert say(toy, "point at the spacer").code is ErrorCode.NEEDS_CONFIRMATION
    assert spacers(toy) == ()
    assert (say(toy, reply).outcome, spacers(toy)) == (Outcome.DONE, ids)


def test_only_a_photograph_of_one_hue_is_weak(toy):
    cube = toy.table.things[CUBE]
    shaded, printed = cube.picture.copy(), cube.picture.copy()
    shaded[:100, :, :3] //= 2
    printed[20:90, 20:200, :3] = BLUE
    views = (View.of(shaded), View.of(printed), View.of(shaded, cube))
    assert [each.is_weak for each in views] == [True, False, False]


@pytest.mark.parametrize(
    ("words", "after_yes"),
    [("forget the spacer", None), ("the ball is the spacer instead", (BALL,))],
)
def test_pictures_are_deleted_only_by_a_yes_to_the_latest_question(toy, words, after_yes):
    say(toy, "the cube is the spacer")
    toy.table.steps = (replace(step(), task=Task.POINT, relation=None),)  # For any other words.
    for other in (
        lambda: say(toy, "no"),
        lambda: say(toy, "no, the ball is the spacer"),
        lambda: toy.call("point", {"thing": CUBE}),
    ):
        assert say(toy, words).code is ErrorCode.NEEDS_CONFIRMATION
        other()
        say(toy, "yes")
        assert spacers(toy) == (CUBE,)
    say(toy, words)
    assert (say(toy, "yes", dry_run=True).outcome, spacers(toy)) == (Outcome.PLANNED, (CUBE,))
    assert (say(toy, "yes").outcome, spacers(toy)) == (Outcome.DONE, after_yes)


def test_a_sentence_drops_no_picture_of_a_full_name_unasked(toy):
    views = [View.of(painted(toy.table.things[CUBE], rows=n).picture) for n in range(60, 72)]
    toy.agent.taught.things().teach("spacer", views)
    assert "delete its oldest picture" in say(toy, "the ball is also the spacer").message


def test_what_may_be_a_remark_is_stored_only_after_a_yes(toy):
    assert say(toy, "the cube is a spacer").code is ErrorCode.NEEDS_CONFIRMATION
    assert spacers(toy) is None
    assert (say(toy, "yes").outcome, spacers(toy)) == (Outcome.DONE, (CUBE,))


@pytest.mark.parametrize(("reply", "label"), [("the first ball", "ball"), ("the first", "cube")])
def test_an_ordinal_counts_the_listed_options_only_by_itself(toy, reply, label):
    say(toy, "this is the spacer")
    assert f"I have learnt the {label}" in say(toy, reply).message


def test_a_copy_of_the_state_follows_its_source_and_keeps_its_own(toy, state, monkeypatch):
    def names_in_copy(then=""):
        copy_taught_things(toy.agent.parameters, state / "demo")
        with monkeypatch.context() as patch:
            patch.setenv("EDGE_VLA_STATE", str(state / "demo"))
            demo = ToyAgent(table=toy.table, models=EmbeddingModels())
            assert not then or say(demo, then).ok
            return [each.name for each in demo.agent.taught.things().all()]

    say(toy, "the cube is the spacer")
    assert names_in_copy(then="the ball is the widget") == ["spacer", "widget"]
    say(toy, "forget the name spacer")
    assert names_in_copy() == ["widget"]


@pytest.mark.parametrize(("orientation", "is_upright"), [(1, True), (6, False)])
def test_a_photograph_is_turned_as_its_exif_says(orientation, is_upright):
    exif = Image.Exif()
    exif[0x0112] = orientation
    mask = cut_out(decode_photo(photo(exif=exif)))[..., 3] > 127
    assert (mask.any(axis=1).sum() > 2 * mask.any(axis=0).sum()) == is_upright


def test_transparency_marks_the_thing():
    picture = np.full((100, 100, 4), (*RED, 0), np.uint8)
    picture[10:30, 10:90, 3] = 255
    assert (cut_out(picture)[..., 3] > 127).mean() == pytest.approx(0.19, abs=0.02)


@pytest.mark.parametrize("data", [b"", b"words", photo()[:2000], photo("BMP")[:99]], ids=len)
def test_a_file_that_is_no_photograph_is_refused(data):
    with pytest.raises(InputError, match="Cannot read"):
        decode_photo(data)


def test_a_blank_photograph_is_refused():
    with pytest.raises(InputError, match="background"):
        cut_out(np.full((100, 100, 4), 255, np.uint8))
