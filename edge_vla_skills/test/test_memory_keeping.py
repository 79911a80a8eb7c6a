"""The memory takes things in beside the goals, and holds none of them up."""

import json
import shutil
import threading

import numpy as np
from remembered_things import COLOURS, cube
from remembering_agent import Table
from toy_agent import ToyAgent
from toy_table import scene_of

from edge_vla_agent.records import RecordStore
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.result import Outcome
from edge_vla_skills.memory import MemoryStore
from edge_vla_skills.memory import writer as keeper
from edge_vla_skills.memory.intake import Intake

LIMIT_S = 60.0


def eventually(condition):
    return any(condition() or threading.Event().wait(0.01) for _ in range(round(LIMIT_S * 100)))


def test_records_of_an_earlier_release_are_taken_in_once(start, tmp_path, monkeypatch):
    class Filmed(Table):
        def observe(self, cancel):
            return super().observe(cancel).with_image(np.full((9, 9, 3), COLOURS["red"], "u1"))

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
    # Two goals of the same millisecond come in either order.
    assert sorted(Intake(store).take_records(records, only_older=False)) == [False, True]
    assert store.contents().operations == 2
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
