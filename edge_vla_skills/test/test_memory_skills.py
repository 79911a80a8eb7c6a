"""Recalling, listing and forgetting through the real agent, around the toy table."""

import base64

import pytest
from remembered_things import colour_of, cube
from toy_table import BALL, CUBE, step

from edge_vla_agent.records import RecordStore
from edge_vla_agent.skills import Image
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.plan import Task
from edge_vla_common.types.result import Outcome
from edge_vla_skills.memory.queries import read_picture


@pytest.mark.parametrize("can_embed", [True, False])
def test_a_thing_is_recalled_with_its_place_and_crop_after_a_restart(start, can_embed):
    robot = start()
    assert robot.do().outcome is Outcome.DONE
    robot.table.things.clear()
    robot.call("describe_scene")
    robot = start()
    robot.models.can_embed = can_embed

    answer = robot.ask("Where did you last see the red cube?", conversation_id="a")
    assert "on the white card, at x 0.60 m, y 0.10 m. It was no longer there" in answer.message
    assert [each["position_m"] for each in answer.output["sightings"]] == [
        [0.6, 0.1, 0.02],
        [0.4, -0.2, 0.02],
    ]
    assert "I knew it as" not in answer.message
    assert "I knew it as: red cube." in robot.ask("have you seen a reddish block?").message
    shown = robot.ask("show me", conversation_id="a").output["crop"]
    assert colour_of(read_picture(Image(**shown).content)) == "red"
    assert robot.ask("show me", conversation_id="b").outcome is Outcome.QUESTION
    assert "it was on the table, at x 0.40" in robot.ask("where was the red cube before?").message
    assert "white card" in robot.ask("what have you seen today?").message
    for question in ("have you seen a green cube?", "did you see the red cube yesterday?"):
        never = robot.ask(question)
        assert (never.ok, never.output["seen"], never.output["crop"]) == (True, False, None)


def test_a_look_alike_is_offered_by_its_own_name_and_is_not_forgotten(start):
    robot = start()
    robot.do()
    assert robot.call("forget", {"thing": "the teal cube"}).output["observations"] == 0
    answer = robot.ask("where did you last see the teal cube?")
    assert (answer.output["seen"], answer.output["sightings"]) == (False, [])
    assert "Do you mean the blue cube? I last saw that" in answer.message
    assert "x 0.40 m, y 0.00 m" in answer.message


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


def test_a_call_and_its_goals_share_a_trace_and_failures_are_listed(start):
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
    answer = robot.ask("What failed today?")
    assert [each["instruction"] for each in answer.output["operations"]] == ["sort the cubes"]
    assert '"sort the cubes": failed (MODEL_TIMEOUT)' in answer.message
    assert not robot.ask("what failed yesterday").output["operations"]
    assert robot.call("history", {"since": "today"}).output["counts"] == {"done": 1, "failed": 1}


def test_forgetting_a_thing_erases_every_mention_of_it(start):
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
    assert b"red cube" not in robot.memory_writer.flushed_store().path.read_bytes()
    assert [each.log.goal_id for each in records] == [kept.goal_id]
    assert not robot.ask("where was the red cube?").output["seen"]
    assert robot.ask("where was the blue cube?").output["seen"]
    assert robot.call("forget", {"older_than_days": 1}).output["observations"] == 0
    assert robot.call("forget", {"everything": True}).output["observations"] == 2
    assert len(list(records)) == 1


def test_a_poorer_match_does_not_win_by_being_more_recent(start):
    robot = start()
    robot.call("describe_scene")
    robot.table.things = {BALL: cube(BALL, "green", 0.5, 0.3)}
    robot.call("describe_scene")
    robot.models.find = lambda _, scene, cancel: robot.models.describe(scene, cancel)
    answer = robot.ask("where was the red cube?").output
    assert [each["label"] for each in answer["sightings"]] == ["red cube"]


def test_the_modifier_must_match_as_well_as_the_noun(start):
    robot = start()
    robot.call("describe_scene")
    strict, lenient = robot.models.find, robot.models.describe
    robot.models.find = lambda words, *more: (
        lenient(*more) if "cube" in words else strict(words, *more)
    )
    assert robot.ask("where was the cube?").output["seen"]
    assert robot.ask("where was the dark red cube?").output["seen"]
    assert not robot.ask("where was the sugar cube?").output["seen"]


def test_read_only_calls_are_listed_only_on_request(start):
    robot = start()
    robot.do()
    polled = robot.call("robot_state")
    robot.table.before["observe"] = [ErrorCode.BAD_FRAME]
    robot.call("describe_scene")

    def listed(**arguments):
        return [each["skill"] for each in robot.call("history", arguments).output["operations"]]

    assert listed() == ["execute_instruction"]
    assert listed(trace_id=polled.trace_id) == listed(skill="robot_state") == ["robot_state"]
    assert listed(outcome="failed") == ["describe_scene"]
