"""Forgetting reaches a robot's older memories, and no other robot's memory."""

from math import inf

from edge_vla_skills.memory import MemoryStore
from edge_vla_skills.memory.store import FORGOTTEN_UNTIL, replace_memory


def test_a_relative_path_does_not_make_another_robots_memory_an_older_copy(tmp_path, monkeypatch):
    earlier = tmp_path / "memory.sqlite"
    for path in (earlier, tmp_path / "robots/real-ur5/memory.sqlite"):
        MemoryStore(path).close()
    monkeypatch.chdir(tmp_path / "robots/real-ur5")
    with MemoryStore("../sim-ur5/memory.sqlite") as store:
        assert [each.path.resolve() for each in store.older_copies()] == [earlier.resolve()]


def test_adopting_a_memory_keeps_the_time_of_the_latest_forgetting(tmp_path):
    target, source = tmp_path / "target.sqlite", tmp_path / "source.sqlite"
    with MemoryStore(target) as store:
        store.forget_until(inf)
        forgotten_s = store.database.setting(FORGOTTEN_UNTIL)
    replace_memory(target, source)
    with MemoryStore(target) as store:
        assert store.database.setting(FORGOTTEN_UNTIL) == forgotten_s > 0
