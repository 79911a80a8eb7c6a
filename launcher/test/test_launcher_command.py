"""./edge-vla and the installed wheel, run as a user runs them."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from edge_vla_bringup.domain import private_domain

WORKSPACE = Path(__file__).resolve().parents[2]
LAUNCHER = WORKSPACE / ("edge-vla" if (WORKSPACE / "edge-vla").exists() else "__main__.py")
WHERE = ["run", "python", "-c", "import edge_vla_agent as a, rclpy; print(a.__file__)"]

in_portable_runtime = pytest.mark.skipif(
    not sys.executable.startswith(os.environ.get("EDGE_VLA_APP_PREFIX", "none")),
    reason="needs the portable runtime",
)


def launch(*arguments, launcher=LAUNCHER, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "ROS_DISTRO"}
    return subprocess.run(
        [sys.executable, launcher, *arguments],
        env=inherited | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=600,
    )


@pytest.fixture
def checkout(tmp_path):
    """A copy of the checkout, and the path from which it imports edge_vla_agent."""
    copy = tmp_path / "another checkout"
    litter = shutil.ignore_patterns(
        ".git", ".*_cache", ".hypothesis", "build", "install", "log", "docs", "__pycache__"
    )
    shutil.copytree(WORKSPACE, copy, symlinks=True, ignore=litter)
    return copy, launch(*WHERE, launcher=copy / LAUNCHER.name).stdout.strip()


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["--help"], 0), (["run", "--help"], 0), ([], 2), (["run"], 2), (["test", "nothing"], 2)],
)
def test_help_and_usage_errors_set_nothing_up(tmp_path, arguments, status):
    result = launch(*arguments, EDGE_VLA_HOME=tmp_path / "home")
    assert result.returncode == status
    assert "usage: edge-vla" in result.stdout + result.stderr
    assert not (tmp_path / "home").exists()


def test_parsing_needs_only_the_standard_library():
    bare = subprocess.run([sys.executable, "-I", "-S", "-B", LAUNCHER, "--help"], timeout=600)
    assert bare.returncode == 0


def test_every_module_of_the_launcher_imports_without_site_packages():
    package = WORKSPACE / "launcher" / "edge_vla_launcher"
    modules = [
        ".".join(file.relative_to(package.parent).with_suffix("").parts)
        for file in package.rglob("*.py")
        if file.parent.name != "scripts"
    ]
    path = [str(package.parent), *(str(file.parent) for file in WORKSPACE.glob("*/setup.py"))]
    code = f"import sys; sys.path += {path}; import {', '.join(modules)}"
    assert len(modules) > 10
    subprocess.run([sys.executable, "-I", "-S", "-B", "-c", code], check=True, timeout=600)


def test_an_old_python_is_named():
    code = (
        "import runpy, sys; sys.version_info = (3, 8, 10); sys.version = '3.8.10 (default)'; "
        f"runpy.run_path({str(LAUNCHER)!r}, run_name='__main__')"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=600)
    assert result.returncode == 2
    assert b"3.10 or later is needed, and this is 3.8.10" in result.stderr


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the platform is refused first")
def test_a_home_that_cannot_be_written_gets_one_line(tmp_path):
    (tmp_path / "file").touch()
    result = launch("run", "true", EDGE_VLA_HOME=tmp_path / "file" / "home")
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert "Cannot write" in line
    assert "EDGE_VLA_HOME" in line


def test_a_sourced_workspace_is_used_with_the_users_own_dds_settings(tmp_path):
    command = tmp_path / "lib" / "edge_vla_tools" / "edge-vla"
    command.parent.mkdir(parents=True)
    command.write_text('#!/bin/sh\necho "$1 $ROS_LOCALHOST_ONLY $RMW_IMPLEMENTATION"\n')
    command.chmod(0o755)
    result = launch(
        "stop",
        EDGE_VLA_HOME=tmp_path / "home",
        ROS_DISTRO="humble",
        AMENT_PREFIX_PATH=f"{tmp_path}:/opt/ros/humble",
        ROS_LOCALHOST_ONLY=0,
        RMW_IMPLEMENTATION="rmw_cyclonedds_cpp",
    )
    assert result.stdout == "stop 0 rmw_cyclonedds_cpp\n"
    assert not (tmp_path / "home").exists()


@pytest.mark.slow
@in_portable_runtime
def test_run_passes_words_and_status_and_ignores_the_users_python(tmp_path):
    (tmp_path / "rclpy.py").write_text("raise SystemExit('the wrong rclpy')")
    code = "import json, sys, rclpy.node; print(json.dumps(sys.argv[1:])); sys.exit(7)"
    foreign = dict.fromkeys(["PYTHONPATH", "CONDA_PREFIX", "VIRTUAL_ENV"], tmp_path)
    result = launch("run", "python", "-c", code, "--help", "$HOME; a b", **foreign)
    assert (result.returncode, json.loads(result.stdout)) == (7, ["--help", "$HOME; a b"])
    missing = launch("run", "no-such-program")
    assert missing.returncode == 2
    assert "Cannot run 'no-such-program'" in missing.stderr


@pytest.mark.slow
@in_portable_runtime
def test_an_edit_rebuilds_its_own_package_only_and_stop_waits_for_nothing(checkout, tmp_path):
    other, unedited = checkout
    edited = other / "edge_vla_agent" / "edge_vla_agent" / "__init__.py"
    edited.write_text(f"# {tmp_path}\n")
    theirs = launch(*WHERE, launcher=other / LAUNCHER.name)
    installed = Path(theirs.stdout.strip())
    try:
        assert installed.read_text() == edited.read_text()
        assert [line for line in theirs.stderr.splitlines() if "Building" in line] == [
            "edge-vla: Building edge_vla_agent ..."
        ]
        assert Path(unedited).read_text() != edited.read_text()

        edited.write_text("# Edited again.\n")
        with Path(os.environ["EDGE_VLA_HOME"], "lock").open() as lock, private_domain():
            fcntl.flock(lock, fcntl.LOCK_EX)
            stop = launch("stop", launcher=other / LAUNCHER.name)
        assert stop.returncode != 0
        assert "Building" not in stop.stderr
        assert "Waiting for another" not in stop.stderr
    finally:
        if installed.is_file() and installed.read_text() == f"# {tmp_path}\n":
            shutil.rmtree(installed.parents[5])


@pytest.mark.slow
@in_portable_runtime
@pytest.mark.skipif(not (WORKSPACE / "pyproject.toml").exists(), reason="needs a checkout")
def test_a_wheel_made_from_the_source_archive_shares_the_runtime(checkout, tmp_path):
    def build(source, target):
        command = [
            sys.executable,
            "-m",
            "hatchling",
            "build",
            "-t",
            target,
            "-d",
            tmp_path / target,
        ]
        subprocess.run(command, cwd=source, check=True, timeout=600)
        return next((tmp_path / target).iterdir())

    with tarfile.open(build(checkout[0], "sdist")) as archive:
        archive.extractall(tmp_path / "unpacked", filter="data")
    wheel = build(next((tmp_path / "unpacked").iterdir()), "wheel")
    assert wheel.name.endswith("-py3-none-any.whl")
    site = tmp_path / "site"
    install = ["uv", "pip", "install", "--offline", "--no-cache", "-p", sys.executable]
    subprocess.run([*install, "--target", site, wheel], check=True, timeout=600)

    result = launch(*WHERE, launcher=site / "bin" / "edge-vla", PYTHONPATH=site)
    assert result.returncode == 0
    assert "Building" not in result.stderr
    assert result.stdout.strip() == checkout[1]
    for name in (".importlinter", "conftest.py", "pytest.ini", "examples/plugins/pyproject.toml"):
        assert (site / "edge_vla" / name).is_file()  # `edge-vla test` needs them.
