"""A write that is lost or late leaves a known gap, and nothing relies on what precedes it."""

import contextlib
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from toy_table import BALL, CUBE, step

from edge_vla_agent import event_stream
from edge_vla_agent.state import COMPLETE_MARK, robot_folder
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.result import Outcome
from edge_vla_skills.memory import MemoryStore, database, memory_file, writer

FIRST, SECOND, THIRD = (0.6, -0.3), (0.7, 0.3), (0.3, 0.3)


def move(robot, entity_id, spot_m):
    to_spot = replace(step(object_id=entity_id), relation=Relation.AT_PLACE_OF, spot_m=spot_m)
    robot.table.steps = (to_spot,)
    assert robot.do("move it").outcome is Outcome.DONE
    robot.call("memory_status")  # Waits for the write, or for its failure.


def assert_refuses_to_put_back(robot, *instructions):
    robot.table.skills.clear()
    for each in instructions or ("put it back", "undo that", "put the red cube back"):
        result = robot.do(each)
        assert (result.code, "gap" in result.message) == (ErrorCode.NOT_FOUND, True), result.message
    assert not robot.table.skills


def assert_recovers(robot, entity_id=CUBE):
    before = robot.table.at(entity_id)
    move(robot, entity_id, THIRD)
    assert robot.do("put it back").outcome is Outcome.DONE
    assert robot.table.at(entity_id) == before


@contextlib.contextmanager
def locked_file(robot, patch):
    with MemoryStore(memory_file(robot.agent.parameters)) as other, other.database.writing():
        yield


@contextlib.contextmanager
def full_write_queue(robot, patch):
    patch.setattr(writer, "_MAX_QUEUED_WRITES", 0)
    yield


@contextlib.contextmanager
def dropped_pictures(robot, patch):
    patch.setattr(writer, "_MAX_QUEUED_BYTES", -1)
    yield


@contextlib.contextmanager
def dropped_events(robot, patch):
    patch.setattr(event_stream, "MAX_QUEUED_EVENTS", 1)
    worker = robot.agent.events._workers["memory"]
    with worker._changed:  # The sink cannot take an event off its queue meanwhile.
        patch.setattr(robot, "call", lambda _: None)
        yield


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("fault", [locked_file, full_write_queue, dropped_pictures, dropped_events])
def test_a_lost_move_stops_putting_back_until_the_next_move(start, monkeypatch, fault, restarts):
    monkeypatch.setattr(database, "_BUSY_TIMEOUT_S", 0.01)
    robot = start()
    move(robot, CUBE, FIRST)
    with pytest.MonkeyPatch.context() as patch, fault(robot, patch):
        move(robot, CUBE, SECOND)
    robot = start(robot.table) if restarts else robot
    answer = robot.ask("where is the red cube?").message
    assert ("still there" in answer, "gap" in answer) == (False, True)
    assert "gap" in robot.ask("what have you seen?").message
    assert robot.call("memory_status").output["gap_until"]
    assert_refuses_to_put_back(robot)
    assert_recovers(robot)
    assert "still there" in robot.ask("where is the red cube?").message


def test_moves_made_with_the_memory_off_are_a_gap_even_if_the_table_looks_the_same(start):
    robot = start()
    move(robot, CUBE, FIRST)
    robot.agent.configure(type(robot.agent.parameters)(memory={"enabled": False}))
    move(robot, BALL, SECOND)
    move(robot, BALL, (0.4, 0.0))
    assert_refuses_to_put_back(start(robot.table), "put it back", "undo that")


@pytest.mark.parametrize("moment", [MotionPrimitive.PICK, MotionPrimitive.HOME])
def test_an_agent_killed_before_the_commit_leaves_a_gap(start, tmp_path, moment):
    robot = start()
    move(robot, CUBE, FIRST)
    # The files at this moment are what a kill leaves.
    robot.table.after[moment] = [lambda: shutil.copytree(tmp_path / "state", tmp_path / "killed")]
    move(robot, BALL, SECOND)
    robot.agent.close()
    shutil.rmtree(tmp_path / "state")
    (tmp_path / "killed").rename(tmp_path / "state")
    with MemoryStore(next(tmp_path.glob("state/robots/*/memory.sqlite"))) as store:
        assert store.gap_s() > store.operations.last_move().picked_s
    robot = start(robot.table)
    assert "still there" not in robot.ask("where is the blue cube?").message
    assert_refuses_to_put_back(robot, "put it back", "undo that")


def test_the_table_shows_a_gap_that_no_file_could_record(start):
    robot = start()
    move(robot, CUBE, FIRST)
    robot.agent.close()
    assert (robot_folder(robot.agent.parameters) / COMPLETE_MARK).exists()
    robot.table.put(BALL, *SECOND)
    robot = start(robot.table)
    assert_refuses_to_put_back(robot, "put it back")
    assert_recovers(robot)


def test_a_running_goals_motion_is_not_yet_known(start):
    robot, answers = start(), []
    move(robot, CUBE, FIRST)
    ask = lambda: answers.append(robot.ask("where is the red cube?").message)  # noqa: E731
    robot.table.after[MotionPrimitive.PLACE] = [ask]
    move(robot, CUBE, SECOND)
    ask()
    assert ["still there" in each for each in answers] == [False, True]
    assert robot.call("memory_status").output["gap_until"] is None


def test_forgetting_the_last_move_does_not_promote_the_one_before(start):
    robot = start()
    move(robot, CUBE, FIRST)
    move(robot, BALL, SECOND)
    assert robot.call("forget", {"thing": "the blue cube"}).ok
    assert_refuses_to_put_back(robot, "put it back")


def test_a_task_whose_first_move_has_expired_is_not_undone_in_part(start):
    robot = start()
    robot.table.steps = tuple(
        replace(step(object_id=entity_id), relation=Relation.AT_PLACE_OF, spot_m=spot_m)
        for entity_id, spot_m in ((CUBE, FIRST), (BALL, SECOND))
    )
    assert robot.do("move both").outcome is Outcome.DONE
    store = robot.memory_writer.flushed_store()
    first, second = store.operations.moves_of(store.operations.last_move().trace_id)
    store.forget_until(store.observations.get(first.from_id).last_seen_s)
    assert store.operations.moves_of(first.trace_id) == [second]
    assert_refuses_to_put_back(robot, "undo that")
    assert robot.do("put it back").outcome is Outcome.DONE


def run_on_a_small_disk(folder):
    """Runs in a mount namespace in which ``folder`` is a small file system."""
    from remembering_agent import Robot

    robot, filler = Robot(), folder / "filler"
    move(robot, CUBE, FIRST)
    with contextlib.suppress(OSError):
        filler.write_bytes(bytes(4_000_000))
    assert shutil.disk_usage(folder).free == 0
    move(robot, CUBE, SECOND)
    assert "still there" not in robot.ask("where is the red cube?").message
    assert robot.do("put it back").outcome is not Outcome.DONE
    assert robot.table.at(CUBE) == SECOND
    robot.agent.close()
    filler.unlink()
    robot = Robot(robot.table)
    assert "still there" not in robot.ask("where is the red cube?").message
    assert_refuses_to_put_back(robot)
    assert_recovers(robot)
    robot.agent.close()


@pytest.mark.slow
def test_a_really_full_disk(tmp_path):
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m none "$0" && exec "$@"']
    if subprocess.run([*mounted, tmp_path, "true"], check=False).returncode:
        pytest.skip("This machine allows no mount namespace.")
    code = (
        "import pathlib, sys, test_memory_gaps as test\n"
        "test.run_on_a_small_disk(pathlib.Path(sys.argv[1]))"
    )
    variables = {"EDGE_VLA_STATE": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [*mounted, tmp_path, sys.executable, "-c", code, tmp_path]
    subprocess.run(command, env=os.environ | variables, check=True, timeout=600)
