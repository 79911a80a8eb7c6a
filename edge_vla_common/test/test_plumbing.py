import subprocess

import pytest

from edge_vla_common.atomic import atomic_path, write_atomically
from edge_vla_common.child_processes import module_command
from edge_vla_common.config.hosts import is_this_machine
from edge_vla_common.config.plugins import load_plugin
from edge_vla_common.errors import ConfigurationError


def test_a_failed_write_leaves_the_old_content_and_no_litter(tmp_path):
    path = tmp_path / "folder" / "file.txt"
    write_atomically(path, "old")

    def fail_halfway():
        with atomic_path(path) as scratch:
            scratch.write_text("new")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_which_hosts_are_this_machine():
    assert all(map(is_this_machine, ("localhost", "a.localhost.", "127.0.0.2", "::1", "0.0.0.0")))
    assert not any(map(is_this_machine, ("localhost.example", "192.0.2.1", "")))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "choose from: broken, good, twice"),
        ("broken", "No module named 'no_such_module'"),
        ("twice", "json:dumps, json:loads"),
    ],
)
def test_a_plugin_that_cannot_be_used_names_the_cause(tmp_path, monkeypatch, name, cause):
    for package, entries in (
        ("one", "good = math:sqrt\nbroken = no_such_module:x\ntwice = json:loads"),
        ("two", "twice = json:dumps"),
    ):
        (folder := tmp_path / f"{package}-1.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (folder / "entry_points.txt").write_text(f"[edge_vla.toys]\n{entries}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert load_plugin("edge_vla.toys", "good")(9) == 3
    with pytest.raises(ConfigurationError, match=cause):
        load_plugin("edge_vla.toys", name)


def test_a_child_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    for name in ("argparse", "json", "runpy"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(1)")
    command = module_command("json.tool", "--compact")
    assert subprocess.check_output(command, cwd=tmp_path, input=b"[ 1 ]") == b"[1]\n"
