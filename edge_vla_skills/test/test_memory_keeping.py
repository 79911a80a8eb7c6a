"""The memory is written from the event stream in the background, and delays no goal."""

import contextlib
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from remembered_things import COLOURS, cube
from remembering_agent import Table
from toy_agent import ToyAgent
from toy_table import scene_of

from edge_vla_agent.event_stream import enabled_sinks
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records import RecordStore
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.events import SceneUpdated
from edge_vla_common.types.result import Outcome
from edge_vla_skills.memory import MemoryStore, writer
from edge_vla_skills.memory.intake import Intake
from edge_vla_skills.memory.queries import status

LIMIT_S = 60.0


def eventually(condition):
    return any(condition() or threading.Event().wait(0.01) for _ in range(round(LIMIT_S * 100)))


def publish_scene(robot, *entities):
    robot.agent.events.publish(SceneUpdated(time_s=time.time(), decode=lambda: scene_of(*entities)))


@contextlib.contextmanager
def running_goal(robot):
    """Hold a goal open for as long as the block lasts."""
    started, release = threading.Event(), threading.Event()

    def wait_and_fail():
        started.set()
        release.wait(LIMIT_S)
        raise EdgeVlaError(ErrorCode.STALE_CAMERA, "No frame.")

    robot.table.before["observe"] = [wait_and_fail]
    with ThreadPoolExecutor() as threads:
        threads.submit(robot.do)
        assert started.wait(LIMIT_S)
        try:
            yield
        finally:
            release.set()


def test_records_are_imported_once_and_never_after_being_forgotten(start, tmp_path):
    class Filmed(Table):
        def observe(self, cancel):
            return super().observe(cancel).with_image(np.full((9, 9, 3), COLOURS["red"], "u1"))

    robot, records = start(Filmed()), RecordStore()
    robot.do()
    records.add(robot.drafts[0], 10**9)
    robot.agent.close()
    shutil.rmtree(tmp_path / "state")

    store = start().memory_writer.flushed_store()
    assert [Intake(store).import_records(records) for _ in range(2)] == [1, 0]
    assert status(store).operations == 1
    move = store.operations.last_move()
    assert tuple(store.observations.get(move.to_id).center_m[:2]) == (0.6, 0.1)
    store.forget_until(np.inf)
    assert Intake(store).import_records(records) == 0


def test_labelling_is_interrupted_by_a_goal_and_resumes(start, monkeypatch):
    monkeypatch.setattr(writer, "IDLE_BEFORE_LABELLING_S", 0.0)
    robot, begun, dropped = start(), threading.Event(), threading.Event()

    def until_cancelled(cancel):
        robot.models.before_describing = lambda _: None
        begun.set()
        if cancel.wait(LIMIT_S):
            dropped.set()
        cancel.raise_if_cancelled()

    robot.models.before_describing = until_cancelled
    publish_scene(robot, *robot.table.things.values())
    assert begun.wait(LIMIT_S)
    with running_goal(robot):
        assert dropped.wait(LIMIT_S)
        assert status(robot.memory_writer.flushed_store()).unidentified == 3
    assert eventually(lambda: status(robot.memory_writer.flushed_store()).things == 3)
    assert not robot.warnings


def test_only_the_last_scene_published_during_a_goal_is_remembered(start):
    robot = start()
    with running_goal(robot):
        for colour in ("green", "yellow"):
            publish_scene(robot, cube(1, colour, 0.5, 0))
    seen = [robot.ask(f"did you see a {each} cube").output["seen"] for each in ("green", "yellow")]
    assert seen == [False, True]


def test_a_locked_memory_blocks_no_goal_and_loses_none(start):
    robot = start()
    with MemoryStore(robot.memory_writer.flushed_store().path) as other, other.database.writing():
        assert robot.do().outcome is Outcome.DONE
        assert status(other).operations == 0
    assert status(robot.memory_writer.flushed_store()).operations == 1


def test_an_unusable_memory_is_warned_of_once_and_used_once_it_is_fixed(start, tmp_path):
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


def test_the_memory_follows_its_own_switch_whatever_sinks_are_listed():
    assert enabled_sinks(AgentParameters(event_sinks=["records"])) == ["records", "memory"]
    assert enabled_sinks(AgentParameters(event_sinks=["memory"], memory={"enabled": False})) == []


def test_a_goal_is_stored_without_its_observations_when_the_queue_is_too_large(start, monkeypatch):
    monkeypatch.setattr(writer, "_MAX_QUEUED_BYTES", -1)
    robot = start()
    assert robot.do().outcome is Outcome.DONE
    contents = status(robot.memory_writer.flushed_store())
    assert (contents.operations, contents.observations) == (1, 0)
