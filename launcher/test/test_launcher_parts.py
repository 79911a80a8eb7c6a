import os
import re
import shutil
import sys
import threading
import time
from pathlib import Path

import pytest

from edge_vla_common.errors import ConfigurationError, EdgeVlaError
from edge_vla_launcher import mirrors, variables
from edge_vla_launcher.builds import Build
from edge_vla_launcher.environments import APP, DEFAULT_MODEL, SIM, Environment, Installers
from edge_vla_launcher.home import Home, is_ready, mark_ready
from edge_vla_launcher.preflight import check_host
from edge_vla_launcher.steps import StepRunner
from edge_vla_tools.cli.host import Host

WORKSPACE = Path(__file__).resolve().parents[2]
REQUIREMENTS = WORKSPACE / "requirements"


@pytest.fixture
def home(tmp_path):
    return Home({"EDGE_VLA_HOME": str(tmp_path / "home")})


@pytest.mark.parametrize(
    ("host", "words"),
    [
        (Host("Darwin", "arm64", None, None), "Darwin on arm64"),
        (Host("Linux", "aarch64", (2, 35), 36), "JetPack 6"),
        (Host("Linux", "aarch64", (2, 39), 39), "JetPack 7.2"),
        (Host("Linux", "aarch64", (2, 31), 35), "L4T 35"),
        (Host("Linux", "x86_64", (2, 27), None), "has 2.27"),
        (Host("Linux", "x86_64", None, None), "another C library"),
    ],
)
def test_an_unsupported_platform_is_refused_with_what_to_do(host, words):
    with pytest.raises(ConfigurationError, match=words):
        check_host(host)


def test_the_readme_gives_the_launchers_download_and_disk_sizes():
    first_run = (APP, SIM, DEFAULT_MODEL)
    readme = " ".join((WORKSPACE / "README.md").read_text().split())
    assert f"{sum(each.download_gb for each in first_run):.1f} GB" in readme
    assert f"{sum(each.disk_gb for each in first_run):.0f} GB" in readme


def test_a_home_with_spaces_is_reached_by_a_plain_and_lasting_name(tmp_path):
    chosen = {"EDGE_VLA_HOME": str(tmp_path / "my robot's cache")}
    home = Home(chosen)
    try:
        assert re.fullmatch(r"[\w/-]+", str(home.path))
        assert home.path.resolve() == home.location == tmp_path.resolve() / "my robot's cache"
        assert Home(chosen).path == home.path
    finally:
        home.path.unlink()


def test_a_second_launcher_waits_for_the_first(home, monkeypatch):
    waiting, events = threading.Event(), []
    monkeypatch.setattr("edge_vla_launcher.home.say", lambda _: waiting.set())

    def second():
        with home.locked():
            events.append("second")

    thread = threading.Thread(target=second)
    with home.locked():
        thread.start()
        assert waiting.wait(60)
        events.append("first")
    thread.join(60)
    assert events == ["first", "second"]


def test_only_what_has_long_been_unused_is_removed(home):
    old, new = home.builds / "old", home.builds / "new"
    for folder in (old, new):
        folder.mkdir(parents=True)
        mark_ready(folder)
    long_ago = time.time() - 40 * 24 * 3600
    os.utime(next(old.iterdir()), (long_ago, long_ago))
    home.remove_unused()
    assert not old.exists()
    assert is_ready(new)


def test_a_failed_step_shows_its_output_and_remedy_and_keeps_stdout_clean(home, capfd):
    command = [sys.executable, "-c", "print('no such wheel'); raise SystemExit(1)"]
    with home.locked() as lock, pytest.raises(EdgeVlaError, match=r"no such wheel\nTry again"):
        StepRunner(home.logs, lock).run("Fetching", command, os.environ, "Try again.")
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "Fetching" in printed.err


def test_a_builds_digest_depends_on_its_sources_and_not_on_their_path(home, tmp_path):
    def folder_for(checkout, **changes):
        package = tmp_path / checkout / "package"
        (package / "test").mkdir(parents=True)
        (package.parent / "linked").mkdir()
        (package / "data").symlink_to("../linked")
        files = {"code": "code.py", "test": "test/test_code.py", "linked": "data/a.yaml"}
        for key, name in (files | {"swap": ".code.py.swp"}).items():
            (package / name).write_text(changes.get(key, ""))
        return Build(package, home, Path("app-1")).folder

    plain = folder_for("plain")
    assert folder_for("moved") == plain
    assert folder_for("tested", test="x", swap="x") == plain
    assert len({plain, folder_for("edited", code="x"), folder_for("data", linked="x")}) == 3


def test_other_pins_or_another_home_mean_another_environment(home, tmp_path):
    edited = shutil.copytree(REQUIREMENTS, tmp_path / "requirements")
    assert Environment(APP, home, edited).folder == Environment(APP, home, REQUIREMENTS).folder
    moved = Home({"EDGE_VLA_HOME": str(tmp_path / "moved")})
    before = Environment(APP, home, edited).folder.name
    assert Environment(APP, moved, edited).folder.name != before
    with (edited / "app.pip.txt").open("a") as pins:
        pins.write("another==1.0\n")
    assert Environment(APP, home, edited).folder.name != before


@pytest.mark.parametrize("pins", sorted(REQUIREMENTS.glob("*.txt")), ids=lambda file: file.name)
def test_pins_are_exact_and_name_no_address(pins):
    lines = [line for line in pins.read_text().splitlines() if not line.startswith("#")]
    assert lines
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+ ?==[\w.!+]+( \w+)?", line)] == []


@pytest.mark.parametrize("specs", sorted(REQUIREMENTS.glob("*.in")), ids=lambda file: file.name)
def test_whatever_is_asked_for_is_pinned(specs):
    def names(file):
        found = re.findall(r"^\w[\w.-]*", file.read_text(), re.MULTILINE)
        return {name.lower().replace("_", "-") for name in found}

    shared = {"core": "python310", "models": "app", "humble": "humble-aarch64"}
    name, kind, _ = specs.name.split(".")
    assert names(specs) <= names(REQUIREMENTS / f"{shared.get(name, name)}.{kind}.txt")


def test_pip_settings_reach_uv_unless_uv_has_its_own(tmp_path):
    config = tmp_path / "pip.conf"
    config.write_text("[global]\nindex-url = https://file.test/a%20b\nproxy = http://proxy.test\n")
    user = {"HOME": str(tmp_path), "PIP_CONFIG_FILE": str(config)}
    added = mirrors.download_variables(user)
    assert added["UV_DEFAULT_INDEX"] == "https://file.test/a%20b"
    assert added["HTTPS_PROXY"] == "http://proxy.test"
    added = mirrors.download_variables(user | {"PIP_INDEX_URL": "https://variable.test"})
    assert added["UV_DEFAULT_INDEX"] == "https://variable.test"
    added = mirrors.download_variables(user | {"UV_INDEX_URL": "x", "https_proxy": "y"})
    assert not {"UV_DEFAULT_INDEX", "HTTPS_PROXY"} & set(added)


@pytest.mark.parametrize(
    "condarc",
    [
        "channel_alias: https://mirror.test/cloud/\n",
        "custom_channels:\n  bioconda: https://no.test\n  conda-forge: 'https://mirror.test/cloud'",
        "channels:\n  - defaults\n  - https://mirror.test/cloud/conda-forge/  # fast\n",
    ],
)
def test_a_conda_mirror_is_used(tmp_path, condarc):
    (tmp_path / ".condarc").write_text(condarc)
    assert mirrors.conda_channel({"HOME": str(tmp_path)}) == "https://mirror.test/cloud/conda-forge"


def test_a_machine_with_no_pip_is_told_how_to_get_it(home, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setattr(Path, "glob", lambda *_: [])
    with home.locked() as lock, pytest.raises(ConfigurationError, match="python3-pip"):
        Installers(home, REQUIREMENTS, {}, StepRunner(home.logs, lock)).install()


def test_dds_stays_on_loopback_unless_the_user_has_said_otherwise():
    def reach(**user):
        kept = variables.without_foreign_settings(user)
        return variables.with_dds_on_loopback_by_default(kept)

    loopback = reach()
    assert loopback["FASTRTPS_DEFAULT_PROFILES_FILE"].endswith("loopback.xml")
    # Sourcing Humble sets ROS_LOCALHOST_ONLY=0, so that is not the user's choice.
    assert reach(ROS_LOCALHOST_ONLY="0", ROS_DOMAIN_ID="7") == loopback | {"ROS_DOMAIN_ID": "7"}
    peers = {"ROS_STATIC_PEERS": "jetson"}
    assert reach(**peers) == peers | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    for asked in ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, {"ROS_DISCOVERY_SERVER": "a:1"}):
        assert reach(**asked) == asked
