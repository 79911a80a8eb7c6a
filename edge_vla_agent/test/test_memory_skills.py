"""Remembering and recalling through the real agent, around the toy table."""

import base64
import json
import shutil
import threading
import uuid
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from remembered_things import COLOURS, colour_of, cube, painted, vector_of
from toy_agent import ToyAgent
from toy_table import BALL, CUBE, MAT, ToyTable, mat, scene_of, step

from edge_vla_agent.goal import Goal
from edge_vla_agent.memory import MemoryStore, keeper, phrases
from edge_vla_agent.memory.intake import Intake
from edge_vla_agent.memory.keeper import Keeper
from edge_vla_agent.memory.recollection import read_picture
from edge_vla_agent.records import RecordStore
from edge_vla_agent.skills import Image
from edge_vla_common import names
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.plan import Relation, Task
from edge_vla_common.queries import Answer, Embeddings, Naming
from edge_vla_common.result import Outcome
from edge_vla_common.scene import EntityKind
from edge_vla_common.skills import Skill

LIMIT_S = 60.0


class ColourModels:
    """Knows things by their colours, and a description by the colour in it."""

    def __init__(self):
        self.before_describing, self.can_embed = lambda cancel: None, True

    def describe(self, scene, cancel):
        self.before_describing(cancel)
        return Answer("", tuple(Naming(each.id, self._label(each)) for each in scene.entities))

    def find(self, description, scene, cancel):
        fits = [each for each in scene.entities if colour_of(each.picture) in description]
        return Answer("", tuple(Naming(each.id, self._label(each)) for each in fits))

    def embed(self, texts, pictures, cancel):
        if not self.can_embed:
            raise EdgeVlaError(ErrorCode.MODEL_UNAVAILABLE, "No SigLIP2.")
        words = [next((each for each in COLOURS if each in text), text) for text in texts]
        rows = [
            np.array([vector_of(each) for each in part])
            for part in (words, map(colour_of, pictures))
        ]
        return Embeddings("toy", *rows)

    def _label(self, entity):
        return f"{colour_of(entity.picture)} {'card' if entity.kind is EntityKind.CARD else 'cube'}"


class Table(ToyTable):
    """A red cube, a blue one and a white card."""

    def __init__(self):
        super().__init__()
        self.things = {
            CUBE: cube(CUBE, "red", 0.4, -0.2),
            MAT: painted(mat(0.6, 0.1), "white"),
            BALL: cube(BALL, "blue", 0.4, 0.0),
        }

    def put(self, entity_id, x, y, colour=None):
        colour = colour or {CUBE: "red", BALL: "blue"}[entity_id]
        on_mat = MAT in self.things and (x, y) == tuple(self.things[MAT].center_m[:2])
        self.things[entity_id] = cube(entity_id, colour, x, y, support_id=MAT * on_mat)

    def at(self, entity_id):
        return tuple(self.things[entity_id].center_m[:2])

    def _move(self, request):
        if request.skill is Skill.PLACE and (spot_m := request.step.spot_m):
            self.put(self.held.id, *spot_m)
            self.held, self.tool_m, self.at_home = None, (*spot_m, 0.02), False
        else:
            super()._move(request)


class Robot(ToyAgent):
    def __init__(self, table=None, old_records=None, **parameters):
        self.models, self.warnings = ColourModels(), []
        super().__init__(table=table or Table(), models=self.models, **parameters)
        self.keeper = self.agent.shared(Keeper)
        self.keeper.start(self.models, self.warnings.append, old_records=old_records)
        self.agent.hooks.on_draft.append(self.keeper.submit)

    def do(self, instruction="put the red cube on the card", **fields):
        goal = Goal(instruction=instruction, goal_id=uuid.uuid4().hex, **fields)
        return self.agent.execute(goal, CancelToken(), lambda _: None)

    def ask(self, question, **fields):
        return self.call("ask_memory", {"question": question}, **fields)


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts an agent, after ending the one before."""
    monkeypatch.setenv(names.STATE_VARIABLE, str(tmp_path / "state"))
    monkeypatch.setenv(names.RECORDS_VARIABLE, str(tmp_path / "records"))
    robots = []

    def restart(*arguments, **keywords):
        if robots:
            robots[-1].agent.close()
        robots.append(Robot(*arguments, **keywords))
        return robots[-1]

    yield restart
    robots[-1].agent.close()


def eventually(condition):
    return any(condition() or threading.Event().wait(0.01) for _ in range(round(LIMIT_S * 100)))


@pytest.mark.parametrize("can_embed", [True, False])
def test_a_thing_is_recalled_with_its_place_and_crop_after_a_restart(start, can_embed):
    robot = start()
    assert robot.do().outcome is Outcome.DONE
    robot.table.things.clear()
    robot.call("describe_scene")
    robot = start()
    robot.models.can_embed = can_embed

    told = robot.ask("Where did you last see the red cube?", conversation_id="a")
    assert "on the white card, at x 0.60 m, y 0.10 m. It was no longer there" in told.message
    assert [each["position_m"] for each in told.output["sightings"]] == [
        [0.6, 0.1, 0.02],
        [0.4, -0.2, 0.02],
    ]
    shown = robot.ask("show me", conversation_id="a").output["crop"]
    assert colour_of(read_picture(Image(**shown).content)) == "red"
    assert robot.ask("show me", conversation_id="b").outcome is Outcome.QUESTION
    assert "it was on the table, at x 0.40" in robot.ask("where was the red cube before?").message
    assert "white card" in robot.ask("what have you seen today?").message
    for question in ("have you seen a green cube?", "did you see the red cube yesterday?"):
        never = robot.ask(question)
        assert (never.ok, never.output["seen"], never.output["crop"]) == (True, False, None)


def test_a_picture_finds_its_thing_and_no_other(start):
    robot = start()
    robot.do()

    def search(colour):
        picture = Image.of(cube(1, colour, 0, 0).picture).data
        return robot.call("recall", {"picture": picture}).output

    assert search("blue")["sightings"][0]["position_m"] == [0.4, 0.0, 0.02]
    assert not search("green")["seen"]


@pytest.mark.parametrize(
    ("skill", "arguments", "cause"),
    [
        ("recall", {}, "either a description or a picture"),
        ("recall", {"picture": "tea.png"}, "not base64"),
        ("recall", {"picture": base64.b64encode(b"text").decode()}, "PNG, JPEG or WebP"),
        ("forget", {}, "give one of"),
        ("forget", {"thing": "the red cube", "everything": True}, "give one of"),
        ("forget", {"older_than_days": -1}, "older_than_days"),
        ("history", {"since": "last Tuesday"}, "since"),
        ("put_back", {"thing": "the red cube", "everything": True}, "not both"),
    ],
)
def test_bad_arguments_are_refused_and_lose_nothing(start, skill, arguments, cause):
    robot = start()
    robot.do()
    result = robot.call(skill, arguments)
    assert (result.code, cause in result.message) == (ErrorCode.INVALID_INPUT, True)
    assert robot.call("memory_status").output["observations"] == 4


def test_a_call_and_its_goals_share_a_trace_and_failures_are_told(start):
    robot = start()
    picked = robot.call("pick", {"thing": "the red cube"})
    robot.table.before["ground"] = [ErrorCode.MODEL_TIMEOUT]
    robot.do("sort the cubes")
    assert robot.ask("what is the meaning of life?").code is ErrorCode.NOT_UNDERSTOOD

    trace = robot.call("history", {"trace_id": picked.trace_id[:8]}).output["operations"]
    assert [(each["skill"], each["parent_id"]) for each in trace] == [
        ("pick", ""),
        ("execute_instruction", picked.call_id),
    ]
    told = robot.ask("What failed today?")
    assert [each["instruction"] for each in told.output["operations"]] == ["sort the cubes"]
    assert '"sort the cubes": failed (MODEL_TIMEOUT)' in told.message
    assert not robot.ask("what failed yesterday").output["operations"]
    assert robot.call("history", {"since": "today"}).output["counts"] == {"done": 1, "failed": 1}


def test_put_it_back_works_as_an_instruction_even_after_a_restart(start):
    robot = start()
    assert robot.do("put it back").code is ErrorCode.NOT_FOUND
    robot.do()
    robot = start(robot.table)
    assert robot.do("put it back where it was", dry_run=True).outcome is Outcome.PLANNED
    assert robot.table.at(CUBE) == (0.6, 0.1)
    assert robot.do("Put it back where it was.").outcome is Outcome.DONE
    assert robot.table.at(CUBE) == (0.4, -0.2)


def test_a_thing_is_followed_from_one_call_to_the_next(start):
    robot = start()
    robot.call("pick", {"thing": "the blue cube"})
    assert "I picked it up" in robot.ask("where was the blue cube?").message
    assert robot.call("put_back").ok
    assert (robot.table.held, robot.table.at(BALL)) == (None, (0.4, 0.0))
    robot.call("pick", {"thing": "the blue cube"})
    robot.call("place", {"target": "the white card"})
    assert robot.call("put_back").ok
    assert robot.table.at(BALL) == (0.4, 0.0)


def test_undoing_a_task_reverses_each_of_its_moves(start):
    robot = start()
    into_the_gap = replace(step(object_id=BALL), relation=Relation.AT_PLACE_OF, spot_m=(0.4, -0.2))
    robot.table.steps = (step(), into_the_gap)
    assert robot.do().outcome is Outcome.DONE
    assert robot.do("put the red cube back").code is ErrorCode.NO_ROOM
    assert robot.do("put everything back").outcome is Outcome.DONE
    assert (robot.table.at(CUBE), robot.table.at(BALL)) == ((0.4, -0.2), (0.4, 0.0))


def test_what_a_person_moved_goes_back_too(start):
    robot = start()
    robot.call("describe_scene")
    assert "anywhere else" in robot.do("put the blue cube back").message
    assert robot.do("put the white card back").code is ErrorCode.NOT_GRASPABLE
    robot.table.put(BALL, 0.5, 0.3)
    assert robot.call("put_back", {"thing": "the blue cube"}).ok
    assert robot.table.at(BALL) == (0.4, 0.0)


def test_another_thing_in_the_place_of_the_one_last_moved_is_left_alone(start):
    robot = start()
    robot.do()
    robot.table.put(CUBE, 0.6, 0.1, "green")
    robot.table.skills.clear()
    assert (robot.do("put it back").code, robot.table.skills) == (ErrorCode.NOT_FOUND, [])


def test_a_thing_does_not_go_back_onto_what_has_gone(start):
    robot = start()
    robot.table.things[CUBE] = cube(CUBE, "red", 0.4, 0.0, bottom=0.04, support_id=BALL)
    robot.do()
    del robot.table.things[BALL]
    assert "no longer there" in robot.do("put it back").message


def test_forgetting_a_thing_leaves_no_word_of_it(start):
    robot, records = start(), RecordStore()
    robot.do()
    robot.table.steps = (step(Task.POINT, BALL),)
    del robot.table.things[CUBE]
    kept = robot.do("point at the blue cube")
    for draft in robot.drafts:
        records.add(draft, 10**9)
    robot.ask("where was the red cube?")

    gone = robot.call("forget", {"thing": "the red cube", "records": True}).output
    assert (gone["observations"], gone["operations"], gone["records"]) == (2, 2, 1)
    assert b"red cube" not in robot.keeper.settled().path.read_bytes()
    assert [each.log.goal_id for each in records] == [kept.goal_id]
    assert not robot.ask("where was the red cube?").output["seen"]
    assert robot.ask("where was the blue cube?").output["seen"]
    assert robot.call("forget", {"older_than_days": 1}).output["observations"] == 0
    assert robot.call("forget", {"everything": True}).output["observations"] == 2
    assert len(list(records)) == 1


def test_records_of_an_earlier_release_are_taken_in_once(start, tmp_path, monkeypatch):
    class Filmed(Table):
        def observe(self, cancel):
            return replace(super().observe(cancel), image=np.full((9, 9, 3), COLOURS["red"], "u1"))

    robot, records = start(Filmed()), RecordStore()
    robot.do()
    robot.do("a demo's goal")
    old, _ = (records.add(each, 10**9) / "record.json" for each in robot.drafts)
    log = json.loads(old.read_text())
    old.write_text(json.dumps({k: v for k, v in log.items() if k not in ("trace_id", "skill")}))
    robot.agent.close()
    shutil.rmtree(tmp_path / "state")

    monkeypatch.setattr(keeper, "QUIET_S", 0.0)
    robot = start(old_records=records)
    store = robot.keeper.settled()
    assert eventually(lambda: store.contents().things and not store.contents().unidentified)
    assert store.contents().operations == 1
    move = store.operations.last_move()
    assert tuple(store.observations.get(move.to_id).center_m[:2]) == (0.6, 0.1)
    assert list(Intake(store).take_records(records, only_older=False)) == [False, True]
    store.forget_until(np.inf)
    assert not any(Intake(store).take_records(records, only_older=False))


def test_labelling_gives_way_to_a_goal_and_resumes(start, monkeypatch):
    monkeypatch.setattr(keeper, "QUIET_S", 0.0)
    robot, begun, dropped = start(), threading.Event(), threading.Event()

    def until_cancelled(cancel):
        robot.models.before_describing = lambda _: None
        begun.set()
        if cancel.wait(LIMIT_S):
            dropped.set()
        cancel.raise_if_cancelled()

    robot.models.before_describing = until_cancelled
    robot.keeper.see(lambda: scene_of(*robot.table.things.values()), 0)
    assert begun.wait(LIMIT_S)
    with robot.keeper.giving_way():
        assert dropped.wait(LIMIT_S)
        assert robot.keeper.settled().contents().unidentified == 3
    assert eventually(lambda: robot.keeper.settled().contents().things == 3)
    assert not robot.warnings


def test_a_table_laid_during_a_call_is_remembered_after_it(start):
    robot = start()
    with robot.keeper.giving_way():
        for colour in ("green", "yellow"):
            robot.keeper.see(lambda colour=colour: scene_of(cube(1, colour, 0.5, 0)), 0)
    seen = [robot.ask(f"did you see a {each} cube").output["seen"] for each in ("green", "yellow")]
    assert seen == [False, True]


def test_a_poorer_fit_does_not_win_by_being_later(start):
    robot = start()
    robot.call("describe_scene")
    robot.table.things = {BALL: cube(BALL, "green", 0.5, 0.3)}
    robot.call("describe_scene")
    robot.models.find = lambda _, scene, cancel: robot.models.describe(scene, cancel)
    told = robot.ask("where was the red cube?").output
    assert [each["label"] for each in told["sightings"]] == ["red cube"]


def test_a_thing_of_the_right_kind_is_not_enough(start):
    robot = start()
    robot.call("describe_scene")
    strict, lenient = robot.models.find, robot.models.describe
    robot.models.find = lambda words, *more: (
        lenient(*more) if "cube" in words else strict(words, *more)
    )
    assert robot.ask("where was the cube?").output["seen"]
    assert robot.ask("where was the dark red cube?").output["seen"]
    assert not robot.ask("where was the sugar cube?").output["seen"]


def test_a_locked_memory_holds_up_no_goal_and_loses_none(start):
    robot = start()
    with MemoryStore(robot.keeper.settled().path) as other, other.database.writing():
        assert robot.do().outcome is Outcome.DONE
        assert other.contents().operations == 0
    assert robot.keeper.settled().contents().operations == 1


def test_an_unusable_memory_is_warned_of_once_and_used_when_it_is_mended(start, tmp_path):
    (tmp_path / "state").write_text("in the way")
    robot = start()
    assert [robot.do().outcome for _ in range(3)] == [Outcome.DONE] * 3
    assert robot.call("memory_status").code is ErrorCode.STORAGE_FAILED
    assert eventually(lambda: robot.warnings)
    (tmp_path / "state").unlink()
    assert robot.call("memory_status").ok
    assert len(robot.warnings) == 1


def test_a_memory_that_is_turned_off_says_so_and_makes_no_file(start, tmp_path):
    start()
    robot = ToyAgent(memory={"enabled": False})
    assert "memory.enabled" in robot.call("recall", {"description": "the cube"}).message
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("text", "asks", "thing"),
    [
        ("Could you tell me where you last saw the Tea Box, please?", "sighting", "the Tea Box"),
        ("do you remember where the owl was", "sighting", "the owl"),
        ("Have you ever seen a fox before?", "sighting", "a fox"),
        ("when was the last time you saw it", "sighting", ""),
        ("show me where you saw the number 7", "sighting", "the number 7"),
        ("Show me!", "sighting", ""),
        ("where did the cube come from", "earlier place", "the cube"),
        ("did anything go wrong in the last 2 hours?", "operations", ""),
        ("how many goals failed this week", "operations", ""),
        ("What have you done so far?", "operations", ""),
        ("why did that fail?", "last operation", ""),
        ("what did you see this morning", "things", ""),
        ("How full is your memory?", "status", ""),
    ],
)
def test_questions_about_the_past(text, asks, thing):
    question = phrases.read_question(text)
    assert (question.asks.value, question.thing) == (asks, thing)
    assert phrases.is_memory_question(text)


@pytest.mark.parametrize(
    "text",
    [
        "where is the cube?",
        "what do you see",
        "can you see a fox?",
        "show me the owl",
        "",
        "a" * 9999,
    ],
    ids=lambda text: text[:20],
)
def test_questions_about_the_present_are_not_the_memorys(text):
    assert not phrases.is_memory_question(text)


def test_periods_are_local_days():
    now = datetime(2030, 3, 6, 9, 30)
    midnight = datetime(2030, 3, 6)
    yesterday = phrases.read_question("what failed yesterday?", now)
    assert yesterday.since_s == (midnight - timedelta(days=1)).timestamp()
    assert yesterday.until_s == midnight.timestamp()
    assert (
        phrases.read_question("what failed in the last hour", now).since_s == now.timestamp() - 3600
    )


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("Please put it back.", {}),
        ("return the tea box to where it was", {"thing": "the tea box"}),
        ("move the red cube back to its original position", {"thing": "the red cube"}),
        ("put back the ball", {"thing": "the ball"}),
        ("put them back where you found them", {"everything": True}),
        ("undo that", {"everything": True}),
        ("don't put it back", None),
        ("put the cube back on the star", None),
        ("put back the cube left of it", None),
        ("move the cube to the back", None),
        ("move the cube further back", None),
        ("move the cube 5 cm back", None),
        ("move the cube back", {"thing": "the cube"}),
        ("put the cube in the bin and put it back", None),
        ("put it back if it is red", None),
    ],
)
def test_orders_to_put_back(text, arguments):
    assert phrases.put_back_arguments(text) == arguments
