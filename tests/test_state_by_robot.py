"""Each robot has its own private state, and a real one gets no other's without a confirmation."""

import errno
import io
import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from mock_cell import mock_cell
from simulated_cell import eventually

from edge_vla_agent import state
from edge_vla_agent.records import RecordStore
from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.processes import ProcessPlan
from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import names
from edge_vla_description.identity import distinct_name
from edge_vla_description.profile import load_robot_profile
from edge_vla_skills.memory import MemoryStore
from edge_vla_skills.policy.feedback import episode_files
from edge_vla_tools.cli.main import main

sys.path.extend(
    str(Path(__file__).parents[1] / f"edge_vla_{package}" / "test")
    for package in ("agent", "skills")
)

from remembering_agent import Robot, Table
from toy_agent import BODY
from toy_table import CUBE

REAL = replace(BODY, simulated=False)
PLACE = {"name": "tray", "pose": {"position_m": [0.5, 0, 0.2]}}
PROGRAM = {"name": "rest", "description": "Go home.", "source": "home()"}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """The default state folder, under the most permissive umask."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for name in (names.STATE_VARIABLE, names.RECORDS_VARIABLE):
        monkeypatch.delenv(name, raising=False)
    usual = os.umask(0)
    yield tmp_path / "edge-vla"
    os.umask(usual)


@pytest.fixture
def earlier(root):
    """The contents of the files that version 0.1.0 left, by path."""
    shutil.copytree(Path(__file__).with_name("stored_v1") / "state", root)
    for each in (root, *root.rglob("*")):
        each.chmod(0o755 if each.is_dir() else 0o644)
    return {each: each.read_bytes() for each in root.rglob("*") if each.is_file()}


@pytest.fixture
def start():
    robots = []

    def start_agent(body, **parameters):
        table = Table()
        table.put(CUBE, 0.6, 0.1)
        robots.append(Robot(table, body=body, **parameters))
        return robots[-1]

    yield start_agent
    for each in robots:
        each.agent.close()


@pytest.fixture
def command(capfd, monkeypatch):
    def run(*words, typed=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        return main(list(map(str, words))), "".join(capfd.readouterr())

    return run


def holdings(robot):
    """A robot's places, its programs, and how many moves and policy trials it remembers."""
    store = robot.memory_writer.flushed_store()
    return (
        list(robot.call("list_places").output["places"]),
        [each["name"] for each in robot.call("list_programs").output["programs"]],
        store.database.value("SELECT count(*) FROM moves"),
        len(store.trials()),
    )


def teach(robot):
    robot.table.put(CUBE, 0.4, -0.2)
    assert robot.call("teach_place", PLACE).ok
    assert robot.call("save_program", PROGRAM).ok
    assert robot.do().outcome == "done"


def exposed(folder):
    return [each for each in (folder, *folder.rglob("*")) if each.stat().st_mode & 0o077]


@pytest.mark.parametrize("other", [REAL, replace(BODY, name="other")])
def test_state_follows_the_body_that_control_announces(start, tmp_path, other):
    robot = start(None, state_folder=str(tmp_path / "shared"))
    assert robot.call("teach_place", PLACE).code is ErrorCode.NOT_READY
    robot.body = BODY
    teach(robot)
    robot.body = other  # The move is still waiting to be written.
    assert holdings(robot) == ([], [], 0, 0)
    robot.table.skills.clear()
    assert "edge-vla adopt" in robot.call("move_to_place", {"name": "tray"}).message
    assert (robot.call("rest").ok, robot.call("put_back").ok, robot.table.skills) == (
        False,
        False,
        [],
    )
    robot.body = BODY
    assert holdings(robot) == (["tray"], ["rest"], 1, 0)


def test_robots_differ_by_namespace_domain_and_profile(tmp_path):
    addresses = [("/", 0), ("/left", 0), ("/right", 0), ("/a/b", 0), ("/a_b", 0), ("/", 7)]
    keys = {state.robot_key(REAL, *each) for each in addresses}
    keys |= {state.robot_key(replace(REAL, name=each)) for each in ("toy@left", "../x", "é" * 99)}
    assert len(keys) == 9
    assert all("/" not in each and len(each) < 200 for each in keys)

    profile = load_robot_profile("ur5")
    longer = replace(profile, urdf=profile.urdf.replace("0.425", "0.612"))
    slower = replace(profile, urdf=profile.urdf.replace('velocity="', 'velocity="1'))
    assert profile.urdf not in (longer.urdf, slower.urdf)
    own, *others, tuned = (
        distinct_name("arm", str(tmp_path / folder / "arm.yaml"), each)
        for folder, each in (("a", profile), ("b", profile), ("a", longer), ("a", slower))
    )
    assert (own in others, own == tuned) == (False, True)


@pytest.mark.parametrize("sim", [False, True])
def test_only_the_launch_says_that_control_is_simulated(tmp_path, sim):
    file = tmp_path / "mine.yaml"
    file.write_text(json.dumps({"control": {"ros__parameters": {"simulated": not sim}}}))
    ProcessPlan(StackOptions(sim=sim, params_file=str(file)), tmp_path).processes()
    assert f"simulated: {json.dumps(sim)}" in (
        tmp_path / "control.params.yaml"
    ).read_text().replace('"', "")


@pytest.mark.slow
def test_control_restarted_as_another_body():
    def places():
        return list(cell.client.call("list_places").output["places"])

    with mock_cell() as cell:
        cell.reset()
        agent = cell.nodes[names.AGENT_NODE]._agent
        real_key = agent.robot_key()
        assert real_key.startswith("real-ur5")  # Simulated time alone proves nothing.
        with cell.configured(names.CONTROL_NODE, {"simulated": True}):
            assert eventually(lambda: agent.robot_key() == "sim-ur5")
            assert cell.client.call("teach_place", PLACE).ok
            assert places() == ["tray"]
        assert eventually(lambda: agent.robot_key() == real_key)
        assert places() == []


def test_a_real_arm_gets_earlier_state_only_after_a_yes(earlier, start, command):
    teach(simulated := start(BODY))
    simulated.agent.close()  # Its background writes would make it the robot that was used last.
    robot = start(REAL)
    assert holdings(robot) == ([], [], 0, 0)
    assert "Imported 0 records" in command("memory", "import")[1]
    for typed, status in (("", 2), ("no\n", 1)):
        ended, told = command("adopt", "--memory", typed=typed)
        assert (ended, '"Hand Over"' in told, "real-toy" in told) == (status, True, True)
    assert holdings(robot) == ([], [], 0, 0)

    assert command("adopt", "--memory", typed="y\n")[0] == 0
    assert holdings(robot) == (["Hand Over"], ["show"], 1, 1)
    assert robot.call("recall", {"description": "the red cube"}).output["seen"]
    assert "gap" in robot.do("put it back").message
    assert command("adopt", "--from", "sim-toy", "--yes")[0] == 0
    assert holdings(robot)[:2] == (["Hand Over", "tray"], ["rest", "show"])
    assert earlier == {each: each.read_bytes() for each in earlier}


def test_an_interrupted_copy_loses_nothing_and_is_repeated(earlier, root, start, monkeypatch):
    def fail(source, copy):
        copy.write_bytes(source.read_bytes()[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    robot = start(None)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", fail)
        robot.body = BODY
        assert robot.call("teach_place", PLACE).code is ErrorCode.STORAGE_FAILED
        robot.call("memory_status")
    left_by_a_kill = root / "robots" / ".unfinished-1" / "sim-toy"
    left_by_a_kill.mkdir(parents=True)
    assert holdings(robot) == (["Hand Over"], ["show"], 1, 1)
    assert not left_by_a_kill.exists()
    assert earlier == {each: each.read_bytes() for each in earlier}


def test_the_memory_command_finds_the_robot_and_forgets_in_the_earlier_file_too(
    earlier, root, start, command
):
    assert "put the red cube on the card" in command("memory", "history")[1]
    robot = start(BODY)
    robot.do("something new")
    robot.agent.close()
    assert "something new" in command("memory", "history")[1]
    status, message, *_ = command("memory", "forget", "--everything")
    assert status == 0
    assert f"from the older memory {root.resolve() / 'memory.sqlite'}." in message
    assert "older memory" not in command("memory", "forget", "--everything")[1]
    assert not [each for each in root.rglob("*.sqlite") if b"red cube" in each.read_bytes()]
    holdings(start(REAL))
    assert "sim-toy/memory.sqlite" in command("memory", "status")[1]
    assert command("memory", "forget", "--everything")[0] == 2


def test_a_memory_imports_only_its_own_robots_records(root, start, command):
    for body in (BODY, REAL):
        robot = start(body, memory={"enabled": False})
        robot.do(f"simulated: {body.simulated}")
        RecordStore().add(robot.drafts[0], 10**9)
    for key, wanted in (("real-toy", "simulated: False"), ("sim-toy", "simulated: True")):
        file = root / "robots" / key / "memory.sqlite"
        assert "Left out 1" in command("memory", "import", "--file", file)[1]
        with MemoryStore(file) as store:
            assert store.database.column("SELECT instruction FROM operations") == [wanted]


def test_all_new_state_is_private(root, start):
    robot = start(REAL)
    teach(robot)
    holdings(robot)
    RecordStore().add(robot.drafts[-1], 10**9)
    (stored,) = Path(__file__).parent.glob("stored_v1/state/episodes/*")
    episodes = state.robot_folder(robot.agent.parameters) / "episodes"
    episode_files.keep_episode(episode_files.load_episode(stored), episodes, 9)
    robot.agent.close()
    assert exposed(root) == []


def test_earlier_state_becomes_private(earlier, root, start):
    start(None)
    assert exposed(root) == []


def test_the_memory_command_makes_earlier_state_private_too(earlier, root, command):
    assert command("memory", "status")[0] == 0
    assert exposed(root) == []


def test_a_users_own_files_in_a_named_state_folder_keep_their_modes(earlier, root, start):
    named = root.rename(root.with_name("cell"))
    (named / "notes.txt").touch()
    start(None, state_folder=str(named), records={"folder": str(named / "records")})
    assert set(exposed(named)) == {named, named / "notes.txt", named / "records"}
