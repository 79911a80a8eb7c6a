"""Every file format of docs/compatibility.md, as commit 0550c32 wrote it, still opens whole."""

import json
import shutil
import sqlite3
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from edge_vla_agent.records import RecordStore
from edge_vla_common.config.site_rules import load_rules
from edge_vla_common.geometry.transforms import yaw_of
from edge_vla_common.ros import names
from edge_vla_control.model.cell import load_cell
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_eval.studies.memory import recall_bench
from edge_vla_eval.studies.prompting.procedure import Journal, Study, load_cases
from edge_vla_eval.studies.prompting.reporting import summarise
from edge_vla_eval.studies.speed.report import SpeedReport
from edge_vla_eval.studies.success_detectors.trajectories import PolicyTrial, open_trajectories
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_sim.worlds.scene_file import load_scene
from edge_vla_sim.worlds.world_setup import WorldSetup
from edge_vla_skills.memory import MemoryStore
from edge_vla_skills.policy.feedback.episode_files import load_episode
from edge_vla_skills.policy.mapping import load_mapping
from edge_vla_tools.cli.main import main

sys.path.extend(
    str(Path(__file__).parents[1] / f"edge_vla_{package}" / "test")
    for package in ("agent", "skills")
)

from remembering_agent import Robot, Table
from toy_table import BALL, CUBE, MAT, step

BIN = 4
INSTRUCTION = "put the red cube on the card"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the files, which is also the agent's state and records."""
    folder = shutil.copytree(Path(__file__).with_name("stored_v1"), tmp_path / "stored")
    monkeypatch.setenv(names.STATE_VARIABLE, str(folder / "state"))
    monkeypatch.setenv(names.RECORDS_VARIABLE, str(folder / "state" / "records"))
    return folder


@pytest.fixture
def robot(stored):
    """An agent that starts on the stored state, with the cube where the stored goal left it."""
    table = Table()
    table.put(CUBE, 0.6, 0.1)
    robot = Robot(table)
    yield robot
    robot.agent.close()


@pytest.fixture
def command(capfd):
    def run(*words):
        status, printed = main([str(each) for each in words]), capfd.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


def read_json(path):
    return json.loads(path.read_text())


def assert_contains(new, old):
    """Every stored value is still there. Objects may have gained keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_contains(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_contains(*pair)
    else:
        assert new == old


def test_a_records_log(stored, command):
    (record,) = RecordStore()
    assert_contains(
        json.loads(command("explain", "--json")), read_json(record.folder / "record.json")
    )
    log = record.log
    assert (log.instruction, log.conversation_id, log.result.outcome) == (
        INSTRUCTION,
        "talk",
        "done",
    )
    assert [each.skill for each in log.motions] == ["pick", "place", "home"]
    assert [each.to_step() for each in log.grounding.steps] == [step()]
    assert INSTRUCTION in command("explain", "--picture", stored / "goal.png")
    assert (stored / "goal.png").is_file()


def test_a_records_scenes_images_and_joint_states(stored):
    record = RecordStore().find("last")
    scene = record.scene(0)
    kinds = {each.id: each.kind.value for each in scene.entities}
    assert kinds == {CUBE: "object", MAT: "card", BALL: "object", BIN: "container"}
    container = scene.entity(BIN)
    assert (container.yaw_rad, container.top_z_m) == pytest.approx((0.5, 0.05))
    assert container.size_m == pytest.approx((0.18, 0.18, 0.05))
    assert container.points_m[0] == pytest.approx((0.51, -0.39, 0.05))
    assert (container.pixel, container.mask.origin) == ((122, 306), (100, 280))
    assert np.array_equal(container.mask.inside, np.eye(3))
    assert container.picture[0, 0].tolist() == [20, 180, 40, 255]
    assert (scene.stamp_s, scene.warnings) == (12.5, ("The camera has drifted.",))
    assert scene.surface_of(container).z_m == 0.002
    assert scene.view_of(container).camera.project((0.5, 0.1, 0)) == pytest.approx((386, 240))
    assert scene.image[160, 190].tolist() == [200, 20, 20]

    placed = record.scene(1).entity(CUBE)
    assert placed.center_m == pytest.approx((0.6, 0.1, 0.02))
    assert placed.support_id == MAT
    assert record.image(1)[165, 190].tolist() == pytest.approx((200, 20, 20), abs=8)
    assert record.depth_m(0)[[0, 10, 160], 190] == pytest.approx([np.nan, 1, 0.96], nan_ok=True)
    traces = record.joint_traces()
    assert (list(traces), traces[2].joint_names) == ([2, 3, 4], ("pan", "lift"))
    assert traces[2].positions_rad.tolist() == [[0.1, -0.2], [0.3, -0.4]]
    assert (traces[2].stamps_s.tolist(), traces[2].openings_m[1]) == ([13, 13.05], 0.04)


def test_a_record_can_be_imported_into_a_new_memory_and_deleted(stored, command):
    new = stored / "new.sqlite"
    assert "1 record" in command("memory", "import", "--file", new)
    assert INSTRUCTION in command("memory", "history", "--file", new)
    records = RecordStore()
    assert records.delete([records.find("last").log.goal_id]) == 1


def test_the_memorys_contents(stored, command):
    status = json.loads(command("memory", "status", "--json"))
    counts = ("things", "observations", "unidentified", "operations", "policy_trials")
    assert [status[each] for each in counts] == [4, 5, 0, 5, 1]
    assert INSTRUCTION in command("memory", "history", "--outcome", "done")
    with MemoryStore(stored / "state" / "memory.sqlite") as store:
        (trial,) = store.trials()
    assert (trial.instruction, trial.succeeded) == ("hoist the cube", True)
    assert trial.details == {"note": "kept"}


def test_a_read_only_memory_can_be_read_and_copied_and_stays_as_it_was(stored, monkeypatch):
    old, connect = stored / "state" / "memory.sqlite", sqlite3.connect
    before = old.read_bytes()

    def read_only(path, *arguments, **options):  # File modes do not bind the root user.
        mode = "ro" if path == old else "rwc"
        return connect(f"{path.as_uri()}?mode={mode}", *arguments, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with MemoryStore(old) as source, MemoryStore(stored / "copy.sqlite") as copy:
        source.database.copy_to(copy.database)
        move = source.operations.last_move()
        copy.operations.set_turn(move.id, 0.5)
        assert (move.turn_rad, copy.operations.last_move().turn_rad) == (0.0, 0.5)
    assert old.read_bytes() == before


def test_the_memory_recalls_a_thing_and_puts_it_back(robot):
    sighting = robot.call("recall", {"description": "the red cube"}).require_ok()["sightings"][0]
    assert (sighting["position_m"], sighting["support"]) == ([0.6, 0.1, 0.02], "white card")
    assert robot.do("put it back").outcome == "done"
    assert robot.table.at(CUBE) == (0.4, -0.2)


def test_taught_places(robot):
    pose = {"position_m": [0.5, -0.1, 0.25], "rpy_deg": [180, 0, 30]}
    assert robot.call("list_places").output["places"] == {"Hand Over": pose}


def test_a_saved_program(robot):
    described = robot.agent.registry.get("show").described
    assert described.input_schema["properties"]["rounds"]["default"] == 2
    assert "Point at a thing, and go home." in described.description
    robot.call("show", {"what": "the blue cube"}).require_ok()
    assert (robot.table.skills.count("point"), robot.table.skills[-1]) == (2, "home")


def test_an_episode(stored):
    (folder,) = (stored / "state" / "episodes").iterdir()
    episode = load_episode(folder)
    assert (episode.instruction, episode.steps) == ("put the cube on the mat", (step(),))
    assert [each.time_s for each in episode.arm_samples] == [number / 2 for number in range(9)]
    assert [each.arm.holding for each in episode.arm_samples] == [False] * 3 + [True] * 4 + [
        False
    ] * 2
    assert [each.mean() for each in episode.frames] == pytest.approx(range(10, 100, 10), abs=1)
    assert episode.before.entity(CUBE).center_m == pytest.approx((0.4, -0.2, 0.02))
    assert episode.after.scene.entity(CUBE).center_m == pytest.approx((0.6, 0.1, 0.02))
    assert episode.after.scene.entity(MAT).is_flat
    assert episode.after.scene.image.mean() == pytest.approx(250, abs=1)


def test_labelled_trajectories_are_scored(stored, command):
    (result,) = json.loads(command("judges", "score", stored / "judges", "--json"))["results"]
    assert (result["trajectories"], result["failures"], result["right"]) == (2, 1, 2)


def test_a_recording_of_trajectories_resumes(stored):
    scene = load_scene(stored / "user" / "scene.yaml")
    trial = PolicyTrial(key="scene/0/0", setup=WorldSetup(scene=scene), task=scene.tasks[0])
    with open_trajectories(stored / "judges") as folder:
        assert folder.find(trial).success
        for each in folder.trajectories.values():
            assert_contains(each.model_dump(mode="json"), read_json(each.folder / "label.json"))
        assert len(folder.trajectories) == 2


def test_benchmark_trials_give_the_stored_summary(stored, command):
    assert "5/5" in command("report", stored / "bench", "--out", stored / "report")
    new, old = (read_json(stored / each / "summary.json") for each in ("report", "bench"))
    for key in ("format", "results", "memory"):  # The notes are prose, which may be reworded.
        assert_contains(new[key], old[key])


def test_speed_figures(stored):
    path = stored / "speed" / "speed.json"
    report = SpeedReport.model_validate_json(path.read_text())
    assert_contains(report.model_dump(mode="json"), read_json(path))
    assert report.reasoning.tokens.image == 391


def test_a_study_resumes_from_its_prompts_and_gives_the_stored_summary(stored):
    def run(trial):
        """The rule that stood in for the simulator when the study was stored."""
        prompt = trial.arguments["prompt"]
        success = prompt.startswith("put")
        return SimpleNamespace(
            key=trial.key,
            prompt=prompt,
            instruction=trial.task.instruction,
            success=success,
            judged_success=not success,
            verdict_text=str(success),
        )

    cases = load_cases("policy", stored / "user" / "rewordings.yaml")
    assert (len(cases), cases[2].reworded) == (20, "drop the milk pack into the container")
    study = Study(
        bench=SimpleNamespace(run=run),  # It has no agent, so every prompt must come from the file.
        journal=Journal(RunFolder(stored / "study"), {"seed": 0, "explorations": 1}),
        cases=cases,
        explorations=1,
        seed=0,
    )
    summary = read_json(stored / "study" / "study.json")
    assert_contains(summarise(dict(study.rows()), cases), summary)


def test_a_recall_benchmark_resumes_from_its_visits_and_gives_the_stored_summary(stored):
    _, things, sets = recall_bench.load_questions(stored / "user" / "questions.yaml", [])
    words = {"where was the red cube?": "red cube", "have you seen a zebra?": None}
    assert (sets["mine"].words, sets["mine"].pictures) == (words, ("seven",))
    assert set(things) == {"square", "seven", "red cube", "bin"}

    fresh = recall_bench._Journal(seed=0, visits=[])
    progress = RunFolder(stored / "recall").read_journal("visits.json", fresh)
    assert_contains(progress.model_dump(mode="json"), read_json(stored / "recall" / "visits.json"))
    lines = (stored / "recall" / "answers.jsonl").read_text().splitlines()
    results = recall_bench._tally([json.loads(line) for line in lines])
    assert_contains(results, read_json(stored / "recall" / "summary.json")["results"])


def test_a_scene(stored):
    scene = load_scene(stored / "user" / "scene.yaml")
    (square, seven), (cube, container) = scene.cards, scene.objects
    assert (square.image.name, square.at, square.yaw_deg) == ("square.png", (0.55, 0.1), 10)
    assert (seven.text, seven.size) == ("7", 0.11)
    assert (cube.size, cube.at, cube.color) == ((0.04,) * 3, (0.6, -0.2), (0.8, 0.05, 0.05))
    assert (cube.shape, container.shape) == ("box", "bin")
    goals = [[(g.object, g.relation, g.target) for g in task.goals] for task in scene.tasks]
    assert goals == [[("red cube", "on", "square")], []]


def test_a_robot_profile(stored):
    profile = load_robot_profile(stored / "user" / "my-arm.yaml")
    assert (profile.name, profile.base_frame) == ("my-arm", "base_link")
    assert profile.home_rad == (0.8159, -1.555, 1.2994, -1.3152, -1.5708, 0.0)
    assert (profile.joints[1].upper_rad, profile.joints[1].velocity_rad_s) == (0.0, 3.1415)
    assert profile.gripper.joints == ("left_finger_joint", "right_finger_joint")
    assert profile.gripper.finger.length_m == 0.08


def test_fixed_obstacles(stored):
    wall, post, shelf = load_cell(str(stored / "user" / "obstacles.yaml"))
    assert (wall.shape, post.shape, wall.size_m.tolist()) == ("box", "cylinder", [0.05, 2, 1.5])
    assert shelf.solid_to_parent[:3, 3] == pytest.approx((0.2, -0.7, 0.5))
    assert yaw_of(shelf.solid_to_parent[:3, :3]) == pytest.approx(np.radians(30))


def test_a_model_profile(stored):
    profile = load_model_profile(stored / "user" / "model.yaml")
    assert (profile.engine, profile.weights) == ("http", "Qwen/Qwen2.5-VL-3B-Instruct-AWQ")
    assert (profile.vision.coordinates, profile.vision.max_tokens) == ("pixels", 640)
    assert (profile.server.dialect, profile.server.endpoint) == ("vllm", "http://127.0.0.1:8000/v1")


def test_site_rules(stored):
    rules = load_rules(str(stored / "user" / "rules.yaml"))
    assert rules.keep_out[0].zone.min_m == (0.55, -0.45, 0)
    assert [each.thing for each in rules.never_move] == ["the red cube", None]
    caps = [(each.joint_deg_s, each.tool_m_s) for each in rules.speed_caps]
    assert caps == [(90, None), (None, 0.25)]


def test_a_policy_mapping(stored):
    mapping = load_mapping(stored / "user" / "mapping.yaml")
    assert (mapping.address, mapping.api_key_variable) == ("ws://127.0.0.1:8000", "POLICY_KEY")
    sources = [each.source for each in mapping.observation.values()]
    assert sources == ["image", "blank_image", "state", "prompt"]
    assert mapping.observation["observation/image"].size == (224, 224)
    actions = mapping.actions
    assert (actions.space, actions.rate_hz, actions.horizon) == ("velocity", 15, 8)
