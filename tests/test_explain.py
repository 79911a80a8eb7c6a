"""`explain` and `ground --record`, on records of real perception and a scripted model server."""

import contextlib
import json
import sys
import uuid
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.records import RecordStore
from edge_vla_agent.records.sink import RecordSink
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_perception.perceiver import Perceiver
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import ModelReplyError
from edge_vla_tools.cli.explanation.picture import PLANNED_COLOR, POINT_COLOR, REACHED_COLOR
from edge_vla_tools.cli.main import main

sys.path.extend(
    str(Path(__file__).parents[1] / f"edge_vla_{package}" / "test")
    for package in ("agent", "perception", "reasoning")
)

from synthetic_table import OVERHEAD, Solid, card, glyph, render
from toy_agent import publish_goal
from toy_table import ToyTable
from vlm_mock_server import MockServer, points_at

MODEL = "qwen2.5-vl-3b-vllm"
LEFT_M, RIGHT_M, CARD_M = (0.5, -0.2, 0.05), (0.6, 0.0, 0.05), (0.4, 0.2, 0.0)
MISS_M = np.array([0.0, 0.04, 0.0])
BARE_TABLE_PX = (100, 400)


class ClumsyRobot(ToyTable):
    """A robot with a fixed frame and a real reasoner, whose every grasp misses by `MISS_M`."""

    def __init__(self, frame, reasoner):
        super().__init__()
        self.frame, self.reasoner = frame, reasoner
        self.scene = Perceiver().perceive(frame, OVERHEAD)

    def observe(self, cancel):
        self.details.depth_m = self.frame.depth_m
        return self.scene

    def ground(self, instruction, scene, conversation_id, cancel):
        try:
            return self.reasoner.ground(instruction, scene, cancel, conversation_id)
        except ModelReplyError as error:
            self.details.model_replies = tuple(error.model_replies)
            raise

    def run(self, request, cancel, on_stage):
        if request.primitive is not MotionPrimitive.PICK:
            return super().run(request, cancel, on_stage)
        center_m = self.scene.entity(request.step.object_id).center_m
        poses = (transform_from_rpy(at, (np.pi, 0, 0)) for at in (center_m, center_m + MISS_M))
        self.details.tool_poses = tuple(poses)
        raise EdgeVlaError(ErrorCode.EMPTY_GRASP, "The fingers closed on nothing.")


class Site:
    def __init__(self, folder, server, reasoner):
        self.folder, self.server = folder, server
        frame = render([Solid(LEFT_M[:2]), Solid(RIGHT_M[:2]), card(CARD_M[:2], glyph("1"))])
        self.robot = ClumsyRobot(frame, reasoner)
        self.pixel = self.robot.scene.camera.project
        self.sink = RecordSink(RecordStore(folder), 10**9, pytest.fail)
        self.model = ["--model", MODEL, "--endpoint", server.endpoint]

    def point_at(self, pixel):
        def reply(asked):
            if "Name each thing" in asked.text:
                return dict.fromkeys(asked.schema["properties"], "thing")
            return points_at(pixel)(asked) if "Point at" in asked.text else {"things": []}

        self.server.script[:] = [reply]

    def goal(self, instruction, conversation_id):
        goal = Goal(
            instruction=instruction, conversation_id=conversation_id, goal_id=uuid.uuid4().hex
        )
        reasoning = {
            "model": MODEL,
            "endpoint": self.server.endpoint,
            "generative.temperature": 0.7,
            "manual": str(self.folder / "a manual that a replay must not open.md"),
        }
        parameters = {"reasoning": reasoning}
        return publish_goal(self.robot, goal, self.sink.handle, parameters, max_retries=0)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with MockServer("") as server:
        reasoner = create_reasoner(ReasoningParameters(model=MODEL, endpoint=server.endpoint))
        with contextlib.closing(reasoner):
            site = Site(tmp_path_factory.mktemp("records"), server, reasoner)
            site.point_at(site.pixel(LEFT_M))
            site.question = site.goal("put the toy on the card", "talk")
            site.answer = site.goal("the left one", "talk")
            site.point_at(BARE_TABLE_PX)
            site.miss = site.goal("put the toy on the card", "other")
            site.blind = site.goal("\0\x1b[2J", "other")
            yield site


@pytest.fixture
def command(site, capfd, monkeypatch, tmp_path):
    monkeypatch.setenv("EDGE_VLA_RECORDS", str(site.folder))
    monkeypatch.chdir(tmp_path)
    site.point_at(site.pixel(LEFT_M))
    return lambda *words: (main(list(map(str, words))), *capfd.readouterr())


def marks(picture, color):
    """The pixels of the first panel that have this colour."""
    whole = np.asarray(Image.open(picture), dtype=int)
    top = np.flatnonzero((whole[:, 4] != whole[0, 4]).any(axis=1))[0]
    panel = whole[top : top + 480, :640]
    return np.argwhere(np.abs(panel - color).max(axis=2) < 60)[:, ::-1]


def test_a_failed_grasp_is_reported_and_drawn_where_it_happened(site, command):
    status, story, _ = command("explain", site.answer.goal_id[:8])
    assert status == 0
    for fact in ("> the left one", "within 40.0 mm", "failed (EMPTY_GRASP)"):
        assert fact in story
    (picture,) = Path().glob("goal-*.png")
    grasp_m = np.multiply(LEFT_M, (1, 1, 0.5))
    for color, place_m in ((PLANNED_COLOR, grasp_m), (REACHED_COLOR, grasp_m + MISS_M)):
        drawn = marks(picture, color)
        assert (drawn.min(0) + drawn.max(0)) / 2 == pytest.approx(site.pixel(place_m), abs=3)


def test_a_point_that_hit_nothing_is_drawn_too(site, command):
    assert not site.miss.steps
    status, story, _ = command("explain", site.miss.goal_id, "--picture", "miss.png")
    assert (status, '"steps"' in story, '"point_2d"' in story) == (0, True, True)
    assert np.abs(marks("miss.png", POINT_COLOR) - BARE_TABLE_PX).max(axis=1).min() <= 1


def test_a_goal_without_an_observation_has_a_timeline_but_cannot_be_replayed(site, command):
    status, story, _ = command("explain")
    assert (status, "\x1b" in story, r"> \x00\x1b[2J" in story) == (0, False, True)
    assert not list(Path().iterdir())
    status, _, errors = command("ground", "--record", "last")
    assert (status, "nothing to replay" in errors) == (2, True)


def test_the_list_has_every_goal_in_order(site, command):
    goals = [each.goal_id for each in (site.question, site.answer, site.miss, site.blind)]
    lines = command("explain", "--list")[1].splitlines()
    assert [line[:8] for line in lines] == [each[:8] for each in goals]
    lines = command("explain", "--list", "--json")[1].splitlines()
    assert [json.loads(line)["goal_id"] for line in lines] == goals


def test_an_answer_is_replayed_after_its_question(site, command):
    assert site.question.code is ErrorCode.AMBIGUOUS
    folder = RecordStore(site.folder).find(site.answer.goal_id).folder
    status, output, errors = command("ground", "--record", folder, "--json", *site.model)
    assert (status, json.loads(output)["steps"]) == (0, site.answer.to_json()["steps"])
    assert "the same way" in errors
    assert site.server.asked[-1].body["temperature"] == 0.7

    site.point_at(BARE_TABLE_PX)
    assert "another way" in command("ground", "--record", folder, *site.model)[2]


def test_a_new_instruction_is_grounded_in_a_recorded_frame(site, command):
    look = RecordStore(site.folder).find(site.miss.goal_id).folder
    files = ["--rgb", look / "look-0.png", "--depth", look / "look-0.depth.png"]
    files += ["--camera", look / "camera.yaml"]
    for source in (["--record", site.miss.goal_id, "--perceive"], files):
        words = "put the leftmost cube on the card"
        status, output, errors = command("ground", words, *source, "--json", *site.model)
        assert status == 0, errors
        left_cube = min(
            site.robot.scene.entities, key=lambda e: np.linalg.norm(e.center_m - LEFT_M)
        )
        assert json.loads(output)["steps"][0]["object_px"] == pytest.approx(left_cube.pixel, abs=2)


def test_a_record_does_not_choose_where_its_frame_is_sent(site, command):
    asked = len(site.server.read)
    status, _, errors = command("ground", "--record", site.miss.goal_id, " ")
    assert (status, len(site.server.read)) == (2, asked)
    assert f"add --model {MODEL} --endpoint {site.server.endpoint}" in errors
