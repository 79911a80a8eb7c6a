"""The memory's file: storing, searching, deleting, and surviving a crash."""

import contextlib
import itertools
import sqlite3
import subprocess
import sys
import time
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from remembered_things import cube, identify_all, operation, vector_of
from toy_table import scene_of

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_skills.memory import MemoryStore, PolicyTrial, crops
from edge_vla_skills.memory.operations import Filter
from edge_vla_skills.memory.queries import status

RED, BLUE = cube(1, "red", 0.4, 0.1), cube(2, "blue", 0.6, -0.1)


@pytest.fixture
def store(tmp_path):
    with MemoryStore(tmp_path / "memory.sqlite") as opened:
        yield opened


def present(store):
    return [each for each in store.observations.latest(-1) if each.gone_s is None]


def noisy(entity, seed):
    picture = np.random.default_rng(seed).integers(0, 256, (64, 64, 4), np.uint8)
    picture[..., 3] = 255
    return replace(entity, picture=picture)


def test_an_unchanged_thing_adds_no_row_even_after_a_restart(store):
    first = store.observations.add_scene(scene_of(RED, BLUE), 100)
    identify_all(store)
    dimmer = replace(RED, id=7, picture=(RED.picture * (0.85, 0.85, 0.85, 1)).astype(np.uint8))
    with MemoryStore(store.path) as again:
        assert again.observations.add_scene(scene_of(dimmer, BLUE), 200) == {
            7: first[1],
            2: first[2],
        }
        seen = again.observations.get(first[1])
        assert (seen.first_seen_s, seen.last_seen_s, seen.gone_s) == (100, 200, None)
        assert status(again).observations == 2


def test_a_moved_thing_is_the_same_thing_and_a_replaced_one_is_not(store):
    seen = store.observations
    before = seen.add_scene(scene_of(RED, BLUE), 100)
    after = seen.add_scene(scene_of(cube(1, "red", 0.5, 0.2), cube(2, "green", 0.6, -0.1)), 200)
    identify_all(store)
    assert seen.get(after[1]).thing_id == seen.get(before[1]).thing_id
    assert seen.get(after[2]).thing_id != seen.get(before[2]).thing_id
    assert [seen.get(each).gone_s for each in before.values()] == [200, 200]
    assert {each.id for each in present(store)} == set(after.values())


def test_a_covered_thing_is_neither_seen_nor_gone(store):
    ids = store.observations.add_scene(scene_of(RED), 100)
    lid = cube(2, "blue", 0.4, 0.1, bottom=0.04, support_id=1)
    ids |= store.observations.add_scene(scene_of(replace(RED, visible_fraction=0.0), lid), 200)
    under, over = map(store.observations.get, (ids[1], ids[2]))
    assert (under.last_seen_s, under.gone_s, over.support_id) == (100, None, under.id)


def test_a_scene_that_arrives_late_does_not_change_the_present(store):
    now = store.observations.add_scene(scene_of(RED), 200)
    late = store.observations.add_scene(scene_of(RED, BLUE), 190)
    assert late[1] == now[1]
    [only] = present(store)
    assert (only.id, only.first_seen_s, only.last_seen_s) == (now[1], 190, 200)


def test_scenes_keep_their_order_when_the_clock_is_set_back(store):
    store.observations.add_scene(scene_of(RED), time.time() + 1e6)
    ids = store.observations.add_scene(scene_of(BLUE), time.time())
    assert [each.id for each in present(store)] == [ids[2]]
    assert store.observations.latest(1)[0].id == ids[2]


def test_crops_differ_by_one_printed_stroke_but_not_by_a_small_shift():
    def card(*strokes):
        image = Image.new("RGBA", (224, 224), "white")
        for stroke in strokes:
            ImageDraw.Draw(image).line(stroke, "black", 16)
        return np.asarray(image)

    f = [(80, 50, 80, 170), (80, 50, 150, 50), (80, 110, 140, 110)]
    assert crops.same_view(card(*f), np.roll(card(*f), 3, axis=1))
    assert not crops.same_view(card(*f), card(*f, (80, 170, 150, 170)))


def test_a_crop_keeps_every_byte_even_where_it_is_transparent():
    picture = np.random.default_rng(0).integers(0, 256, (32, 32, 4), np.uint8)
    picture[:16, :, 3] = 0
    assert np.array_equal(crops.decode(crops.encode(picture)), picture)


def test_an_entity_comes_back_with_its_shape(store):
    [seen] = map(store.observations.get, store.observations.add_scene(scene_of(RED), 1).values())
    back = store.observations.entity(seen)
    assert np.array_equal(back.picture, RED.picture)
    assert np.allclose(back.footprint_m, RED.footprint_m, atol=1e-4)
    assert np.allclose(np.sort(back.points_m, axis=0), np.sort(RED.points_m, axis=0), atol=1e-4)


@pytest.mark.parametrize(
    ("rpy_deg", "size_m"),
    [
        ((0, 0, 30), (0.10, 0.04, 0.02)),
        ((90, 0, 30), (0.10, 0.02, 0.04)),
        ((0, 90, 30), (0.04, 0.02, 0.10)),
        ((45, 0, 30), (0.10, 0.06 * 0.5**0.5, 0.06 * 0.5**0.5)),
    ],
)
def test_a_tilted_entity_is_stored_with_the_upright_box_around_it(store, rpy_deg, size_m):
    rotation = transform_from_rpy(np.zeros(3), np.radians(rpy_deg))[:3, :3]
    tilted = replace(RED, rotation=rotation, size_m=np.array([0.10, 0.04, 0.02]))
    ids = store.observations.add_scene(scene_of(tilted), 1)
    back = store.observations.entity(store.observations.get(ids[1]))
    assert back.size_m == pytest.approx(size_m)
    corners_m = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * tilted.size_m
    assert np.ptp(corners_m @ rotation.T @ back.rotation, axis=0) == pytest.approx(size_m)
    assert store.observations.add_scene(scene_of(tilted), 2) == ids


def test_a_search_finds_the_nearest_vectors_in_order(store):
    random = np.random.default_rng(0)
    centres = random.normal(size=(30, 64))
    vectors = (centres.repeat(70, axis=0) + random.normal(0, 0.5, (2100, 64))).astype(np.float32)
    vectors = random.permutation(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    ids = np.array(store.observations.add_things([""] * len(vectors), vectors))
    for query in vectors[:40]:
        found = store.observations.index.nearest(query, 8)
        assert set(ids[np.argsort(-vectors @ query)[:5]]) <= set(found)
        assert list(found.values()) == sorted(found.values(), reverse=True)
    assert len(store.observations.index.nearest(vectors[0], 2100)) == 2100


def test_vectors_in_several_cells_are_all_searched_and_forgetting_erases_the_cell_means(store):
    colours = ("red", "blue", "green")
    red, blue, green = store.observations.add_things(colours, None)
    store.observations.index.add([red], vector_of("red")[None])
    with store.database.writing() as sql:  # As release 0.1.0 partitioned its vectors.
        sql.execute("CREATE TABLE cells (id INTEGER PRIMARY KEY, size INTEGER, mean BLOB)")
        sql.execute("INSERT INTO cells VALUES (2, 1, ?)", (b"mean of the blue cell",))
        sql.execute(
            "INSERT INTO vectors (rowid, cell, vector) VALUES (?, 2, vec_int8(?))",
            (blue, np.int8(vector_of("blue") * 500).tobytes()),
        )
    store.observations.index.add([green], vector_of("green")[None])
    found = [next(iter(store.observations.index.nearest(vector_of(each), 3))) for each in colours]
    assert found == [red, blue, green]
    store.forget_things([blue], "the blue cube")
    assert b"mean of the blue cell" not in store.path.read_bytes()


def test_changing_the_model_makes_everything_unidentified(store):
    store.observations.use_model("one")
    store.observations.add_scene(scene_of(RED), 1)
    identify_all(store)
    store.observations.use_model("one")
    assert status(store).unidentified == 0
    store.observations.use_model("two")
    [seen] = store.observations.unidentified(9)
    store.observations.identify(seen, "cube", np.array([0.6, 0.8], np.float32))
    assert len(store.observations.index.nearest(np.array([1, 0], np.float32), 9)) == 1


def test_filters_treat_wildcards_and_quotes_literally(store):
    store.operations.add(operation("a1", 10, instruction="Move 100% of it", outcome="failed"))
    store.operations.add(operation("a2", 20, trace_id="a1", skill="pick", arguments={"t": "é'"}))
    store.operations.add(operation("b", 30, instruction="bad \ud800 bytes"))
    assert not store.operations.add(operation("b", 40))

    def found(**fields):
        return [each.id for each in store.operations.find(Filter(**fields))]

    assert found() == ["b", "a2", "a1"]
    assert found(text="%") == found(text="MOVE") == found(outcomes=["failed"]) == ["a1"]
    assert found(text="é'") == found(skill="pick") == found(since_s=11, until_s=30) == ["a2"]
    assert found(trace_id="a") == ["a2", "a1"]
    assert store.operations.count(Filter(not_skills=["pick"])) == {"done": 1, "failed": 1}


def test_policy_trials_are_stored_filtered_and_deleted(store):
    good = PolicyTrial(policy="a", task="t", instruction="i", succeeded=True, details={"k": [1]})
    bad = PolicyTrial(policy="b", task="t", instruction="j", succeeded=False)
    store.add_trial(good)
    store.add_trial(bad)
    assert store.trials() == [bad, good]
    assert store.trials("a") == [good]
    assert (store.forget_trials("a"), store.trials()) == (1, [bad])


@pytest.mark.parametrize("way", ["thing", "age", "everything"])
def test_what_is_forgotten_is_gone_from_the_bytes_of_the_file(store, way):
    [secret] = store.observations.add_scene(scene_of(noisy(RED, 0)), 100).values()
    store.observations.identify(store.observations.get(secret), "zebra", vector_of("zebra"))
    store.operations.add(operation("a", 100, instruction="lift the Zebra"))
    store.operations.add(operation("b", 100, instruction="lift the stripy one"))
    store.operations.begin_move("b", "the stripy one", 100, secret)
    store.add_trial(
        PolicyTrial(policy="p", task="zebra up", instruction="", succeeded=True, ended_s=100)
    )
    store.observations.add_scene(scene_of(BLUE), 200)
    store.operations.add(operation("c", 200, instruction="lift the blue cube"))
    identify_all(store)
    with store.database.reading() as sql:
        crop = sql.execute("SELECT picture FROM crops").fetchone()[0][100:132]
        vector = sql.execute("SELECT vector FROM vectors WHERE rowid = 1").fetchone()[0][:32]
    traces = (b"zebra", b"Zebra", b"stripy", crop, vector)
    assert all(each in store.path.read_bytes() for each in traces)

    if way == "thing":
        store.forget_things([store.observations.get(secret).thing_id], "the zebra")
    else:
        store.forget_until(150 if way == "age" else inf)
    assert not any(each in store.path.read_bytes() for each in traces)
    assert list(store.path.parent.iterdir()) == [store.path]
    left, contents = int(way != "everything"), status(store)
    assert (contents.things, contents.observations, contents.operations) == (left, left, left)
    assert len(store.observations.index.nearest(vector_of("blue"), 5)) == left


@pytest.mark.parametrize(
    ("name", "meant", "other"),
    [
        ("the A", "move the box to A", "put a cube as near as you can"),
        ("I", 'point at "I" now', "I cannot see it"),
        ("the T", "move the box to t", "don't move it"),
        ("3", "move the box to 3.", "move to 0.3, 3.5"),
        ("35", "move the box to 35", "move to 0.35"),
    ],
)
def test_forgetting_a_short_name_spares_other_words(store, name, meant, other):
    store.operations.add(operation("meant", 100, instruction=meant))
    store.operations.add(operation("other", 100, instruction=other))
    assert store.forget_things([], name).operation_ids == ["meant"]


def test_forgetting_by_a_pronoun_is_refused(store):
    store.operations.add(operation("a", 100, instruction="put it back"))
    with pytest.raises(EdgeVlaError, match="names no thing"):
        store.forget_things([], "it")
    assert status(store).operations == 1


def test_the_size_cap_deletes_the_oldest_entries(tmp_path):
    with MemoryStore(tmp_path / "m", cap_bytes=600_000) as store:
        for number in range(1, 61):
            with store.database.writing():
                store.observations.add_scene(scene_of(noisy(RED, number)), number)
                store.operations.add(operation(str(number), number))
                store.trim()
            assert store.path.stat().st_size <= 600_000
        kept = [each.last_seen_s for each in store.observations.latest(-1)]
        assert 15 < len(kept) < 60
        assert kept == list(range(60, 60 - len(kept), -1))
        assert [each.ended_s for each in store.operations.find(Filter())] == kept


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ("PRAGMA user_version = 2", "has format 2, and this release reads format 1"),
        ("PRAGMA application_id = 0", "another program's database"),
        ("", "not a database"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_and_left_alone(tmp_path, spoil, cause):
    path = tmp_path / "m"
    MemoryStore(path).close()
    with contextlib.closing(sqlite3.connect(path)) as sql:
        sql.execute(spoil)
    if not spoil:
        path.write_text("shopping list\n" * 100)
    before = path.read_bytes()
    with pytest.raises(EdgeVlaError, match=cause) as caught:
        MemoryStore(path)
    assert (caught.value.code, path.read_bytes()) == (ErrorCode.STORAGE_FAILED, before)


WRITER = """
import itertools, os, sys, time
sys.path[:0] = [os.getcwd(), os.path.abspath("../../edge_vla_agent/test")]
from test_memory_store import *

store = MemoryStore(sys.argv[1])
with store.database.reading() as sql:
    sql.execute("PRAGMA cache_size = 1")  # So that unfinished work reaches the file.
first = status(store).operations + 1
for number in itertools.count(first):
    with store.database.writing():
        store.operations.add(operation(str(number), number))
        [seen] = store.observations.add_scene(scene_of(noisy(RED, number)), number).values()
        store.observations.identify(store.observations.get(seen), "", vector_of(str(number)))
        if number == first + 5 and sys.argv[2] == "inside":
            print("inside", flush=True)
            time.sleep(60)
    print(number, flush=True)
"""


def test_a_process_killed_while_writing_loses_nothing_that_it_had_committed(tmp_path):
    path = tmp_path / "m"
    for moment in ("inside", "anywhere", "anywhere"):
        command = [sys.executable, "-c", WRITER, str(path), moment]
        here = Path(__file__).parent
        with subprocess.Popen(command, cwd=here, stdout=subprocess.PIPE, text=True) as child:
            lines = [child.stdout.readline() for _ in range(6)]
            child.kill()
            lines += child.stdout
        committed = max(int(line) for line in lines if line.strip().isdigit())
        if moment == "inside":
            assert path.with_name("m-journal").stat().st_size > 0
        with MemoryStore(path) as store, store.database.reading() as sql:
            assert sql.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
            contents = status(store)
            assert contents.operations == contents.observations == contents.things
            assert 0 <= contents.operations - committed <= (moment != "inside")
            for number in range(1, committed + 1):
                [thing_id] = store.observations.index.nearest(vector_of(str(number)), 1)
                assert store.observations.of_thing(thing_id)[0].last_seen_s == number
