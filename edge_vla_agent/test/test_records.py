"""Recording goals of the real loop, storing the records, and reading them back."""

import dataclasses
import errno
import json
import os
import shutil
import signal
import threading
import uuid
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from toy_agent import Collector, publish_goal
from toy_table import CUBE, ToyTable

from edge_vla_agent import event_stream
from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.records import Record, RecordStore
from edge_vla_agent.records import draft as draft_module
from edge_vla_agent.records.sink import RecordSink
from edge_vla_common.errors import ErrorCode, InputError
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.motion import JointTrace, MotionPrimitive
from edge_vla_common.types.scene import CameraView, SupportSurface
from edge_vla_common.types.solid import Shape, Solid

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.integers(0, 256, (48, 64, 3), np.uint8)
DEPTH_M = np.where(IMAGE[..., 0] < 20, np.nan, 0.5 + IMAGE[..., 1] / 300).astype(np.float32)
TRACE = JointTrace(
    joint_names=("pan", "lift"),
    stamps_s=np.array([1.7e9, 1.7e9 + 0.05]),
    positions_rad=np.array([[0.1, -0.2], [0.3, -0.4]]),
    openings_m=np.array([0.08, 0.04]),
)
ROOMY = 10**9


class Table(ToyTable):
    """Fills in its details as the ROS robot would."""

    def observe(self, cancel):
        scene = super().observe(cancel)
        self.details.depth_m = DEPTH_M
        picture = np.dstack([IMAGE[:8, :8], IMAGE[:8, :8, :1]])
        entities = tuple(replace(each, picture=picture) for each in scene.entities)
        return replace(scene, entities=entities, warnings=("Drift.",)).with_image(IMAGE)

    def ground(self, instruction, scene, conversation_id, cancel):
        self.shown = scene
        self.details.model_replies = ("{broken",)
        self.details.findings = ('"cube":', "  #1 card: ruled out by its shape")
        return replace(
            super().ground(instruction, scene, conversation_id, cancel), model_replies=("[]",)
        )

    def run(self, request, cancel, on_stage):
        self.details.joint_trace = TRACE
        self.details.tool_poses = np.eye(4), None
        return super().run(request, cancel, on_stage)


def run_goal(sink, table=None, instruction="do it", **fields):
    goal = Goal(instruction=instruction, **{"goal_id": uuid.uuid4().hex, **fields})
    return publish_goal(table or Table(), goal, sink.handle, {"agent": {"max_retries": 2}})


def draft(*arguments, **fields):
    run_goal(collector := Collector(), *arguments, **fields)
    return collector.drafts[0]


@pytest.fixture
def store(tmp_path):
    return RecordStore(tmp_path / "records")


def ids(store):
    return [each.log.goal_id for each in store]


def assert_same(one, other):
    if dataclasses.is_dataclass(one):
        for field in dataclasses.fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, tuple):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif isinstance(one, np.ndarray):
        np.testing.assert_allclose(one, other, rtol=0, atol=1e-4)
    else:
        assert one == other


def test_a_record_round_trips_the_whole_goal(store):
    table = Table()
    made = draft(table, "déplace le «cube»\n", conversation_id="c")
    record = Record.load(store.add(made, ROOMY))

    assert record.log == made.log
    assert (record.log.result.outcome, record.log.instruction) == ("done", "déplace le «cube»\n")
    assert [each.skill for each in record.log.motions] == table.skills
    assert tuple(each.to_step() for each in record.log.grounding.steps) == table.steps
    assert record.log.grounding.model_replies == ["[]"]
    assert_same(table.shown, record.scene(record.log.grounding.look))
    np.testing.assert_allclose(record.depth_m(1), DEPTH_M, atol=0.000501)
    assert record.image(1).shape == IMAGE.shape
    assert record.scene(1).entity(CUBE).center_m[:2] == pytest.approx((0.6, 0.1))
    traces = record.joint_traces()
    assert [record.log.events[index].skill for index in traces] == table.skills
    assert_same(TRACE, traces[2])


def test_a_call_that_failed_keeps_its_details():
    table = Table()
    table.before["ground"] = [ErrorCode.BAD_MODEL_REPLY]
    grounding = draft(table).log.grounding
    assert (grounding.code, grounding.model_replies) == ("BAD_MODEL_REPLY", ["{broken"])
    assert grounding.findings[1] == "  #1 card: ruled out by its shape"

    table.before[MotionPrimitive.PICK] = [ErrorCode.EMPTY_GRASP]
    log = draft(table).log
    assert (log.motions[0].code, log.result.retries) == ("EMPTY_GRASP", 1)
    assert np.array_equal(log.motions[0].planned_tool_to_base, np.eye(4))


def test_a_long_goal_keeps_the_frames_that_matter(store, monkeypatch):
    monkeypatch.setattr(draft_module, "MAX_OBSERVATION_BYTES", 1)
    table = Table()
    table.before[MotionPrimitive.PICK] = [ErrorCode.EMPTY_GRASP] * 2
    record = Record.load(store.add(draft(table), ROOMY))
    kept = [record.has_frames(look.number) for look in record.log.looks]
    assert len(kept) > 3
    assert kept == [True, *[False] * (len(kept) - 2), True]


def test_a_goal_is_found_by_any_spelling_of_its_id(store):
    first, second = "ab12" + "0" * 28, "ab34" + "0" * 28
    folder = store.add(draft(goal_id=first), ROOMY)
    store.add(draft(goal_id=second), ROOMY)
    for name in (first, "ab1", str(uuid.UUID(first)).upper(), folder.name):
        assert store.find(name).folder == folder
    assert store.find("last").log.goal_id == second
    with pytest.raises(InputError, match="2 goals start with 'ab'"):
        store.find("ab")
    for name in ("", "*", "ab?2", "..", f"../records/{folder.name}", str(folder), "\0", "a" * 5000):
        with pytest.raises(InputError, match="no record of the goal"):
            store.find(name)


def test_an_id_is_never_a_path(store, tmp_path):
    folder = store.add(draft(goal_id="../../out"), ROOMY)
    assert (list(tmp_path.iterdir()), folder.parent) == ([store.folder], store.folder)
    assert store.find("../../out").folder == folder


def test_the_cap_deletes_the_oldest_records_and_nothing_else(store, tmp_path):
    oldest, noted, renamed, linked = (store.add(draft(), ROOMY) for _ in range(4))
    size = sum(each.stat().st_size for each in oldest.iterdir())
    (noted / "notes.txt").write_text("mine")
    renamed.rename(store.folder / "keep")
    linked.symlink_to(linked.rename(tmp_path / "elsewhere"))
    lookalike = store.folder / f"20000101T000000.000Z-{'0' * 32}"
    lookalike.mkdir()
    (lookalike / "record.json").write_text("{}")
    (store.folder / "thesis.tex").write_text("mine")
    untouchable = {path for path in tmp_path.rglob("*") if oldest not in (path, path.parent)}

    added = [store.add(draft(), 5 * size) for _ in range(8)]

    left = [each for each in added if each.exists()]
    assert 1 < len(left) <= 5
    assert left == added[-len(left) :]
    assert not oldest.exists()
    assert untouchable <= set(tmp_path.rglob("*"))


def test_a_record_larger_than_the_cap_pushes_nothing_out(store):
    folder = store.add(draft(), ROOMY)
    with pytest.raises(OSError, match="max_size_mb"):
        store.add(draft(), 1000)
    assert list(store.folder.iterdir()) == [folder]


def test_a_kill_in_mid_write_leaves_no_half_record(store, monkeypatch):
    whole, doomed = draft(), draft()
    store.add(whole, ROOMY)
    if (child := os.fork()) == 0:
        monkeypatch.setattr(os, "fsync", lambda _: os.kill(os.getpid(), signal.SIGKILL))
        try:
            store.add(doomed, ROOMY)
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    assert ids(store) == [whole.log.goal_id] == [store.find("last").log.goal_id]

    (litter,) = store.folder.glob(".*")
    store.add(draft(), ROOMY)
    assert litter.exists()  # As far as anyone knows, another agent is still writing it.
    os.utime(litter, (0, 0))
    store.add(draft(), ROOMY)
    assert not litter.exists()


def no_space(_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("module", "name", "fault", "cause"),
    [
        (os, "fsync", no_space, "No space left"),
        (shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6), "less than 100 MB is free"),
    ],
)
def test_a_full_disk_costs_records_and_one_warning(store, monkeypatch, module, name, fault, cause):
    warnings = []
    sink = RecordSink(store, ROOMY, warnings.append)
    with monkeypatch.context() as full:
        full.setattr(module, name, fault)
        for _ in range(2):
            run_goal(sink)
    assert [cause in each and str(store.folder) in each for each in warnings] == [True]
    assert not list(store.folder.iterdir())

    run_goal(sink)
    assert (len(ids(store)), len(warnings)) == (1, 1)


def test_a_stuck_disk_blocks_no_goal_and_only_whole_records_are_kept(store, monkeypatch):
    released, warnings = threading.Event(), []
    monkeypatch.setattr(os, "fsync", lambda _: released.wait(60))
    monkeypatch.setattr(event_stream, "MAX_QUEUED_EVENTS", 40)
    stream = event_stream.EventStream(warnings.append)
    stream.attach("records", RecordSink(store, ROOMY, warnings.append))
    goals = [run_goal(SimpleNamespace(handle=stream.publish)).goal_id for _ in range(8)]
    assert not stream.is_idle()
    released.set()
    assert stream.flush("records", 60)
    assert set(goals[:2]) <= set(ids(store)) < set(goals)
    assert {len(record.log.motions) for record in store} == {3}
    assert ["cannot keep up" in each for each in warnings] == [True]
    stream.close()


def test_a_goal_is_linked_to_the_turn_before_it(store):
    sink = RecordSink(store, ROOMY, pytest.fail)
    goals = [run_goal(sink, conversation_id=name).goal_id for name in "aba"]
    assert [store.find(each).log.follows for each in goals] == ["", "", goals[0]]


def test_a_record_keeps_tilts_collision_solids_surfaces_and_further_views(store):
    tilt = transform_from_rpy((0.01, 0.02, 0.03), (0.3, -0.2, 1.0))

    class Shelved(Table):
        def observe(self, cancel):
            scene = super().observe(cancel)
            *others, ball = scene.entities
            tilted = replace(
                ball,
                rotation=tilt[:3, :3],
                collision_solids=(Solid(Shape.CYLINDER, np.array([0.02, 0.02, 0.04]), tilt),),
                view="wrist",
                surface="shelf",
            )
            camera = replace(scene.camera, optical_to_base=tilt)
            wrist = CameraView(name="wrist", camera=camera, image=IMAGE[::2, ::2])
            shelf = SupportSurface(name="shelf", z_m=0.2, outline_m=ball.footprint_m)
            return replace(
                scene,
                entities=(*others, tilted),
                views=(*scene.views, wrist),
                surfaces=(*scene.surfaces, shelf),
            )

    table = Shelved()
    record = Record.load(store.add(draft(table), ROOMY))
    assert_same(table.shown, record.scene(0))
    assert record.image(1, view=1).shape == (24, 32, 3)
    assert store.delete([record.log.goal_id]) == 1


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda log: json.dumps(log | {"format": 2}), "has format 2"),
        (lambda log: json.dumps(log)[:-9], "damaged"),
        (lambda log: json.dumps(log | {"events": 1}), "events"),
        (lambda log: json.dumps(log | {"events": log["events"][1:]}), "look 1 is out of order"),
        (lambda log: "[]", "no JSON object"),
        (lambda log: json.dumps(log | {"kind": "other"}), "edge-vla goal record"),
    ],
)
def test_a_log_that_cannot_be_read_is_explained_and_skipped(store, edit, cause):
    file = store.add(draft(), ROOMY) / "record.json"
    file.write_text(edit(json.loads(file.read_text())))
    with pytest.raises(InputError, match=cause):
        store.find("last")
    assert ids(store) == []


def test_a_damaged_file_is_named(store):
    record = Record.load(store.add(draft(), ROOMY))
    for name, read in (
        ("look-0.png", lambda: record.image(0)),
        ("look-0.npz", lambda: record.scene(0)),
        ("joints.csv", record.joint_traces),
    ):
        (record.folder / name).write_bytes((record.folder / name).read_bytes()[:50])
        with pytest.raises(InputError, match=f"{name} is missing or damaged"):
            read()
