"""The launch file as apt's ``ros2`` runs it: on a Python that has none of our pip packages."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from edge_vla_bringup.domain import private_domain
from edge_vla_bringup.launch_arguments import LAUNCH_ARGUMENTS

LAUNCH_FILES = sorted(Path(__file__).resolve().parents[2].glob("edge_vla_*/launch/*.py"))
ALLOWED = ("ament_index_python", "yaml", "edge_vla_bringup", "edge_vla_common")

# Runs a launch file with a recording double of `launch`, which CI does not have.
SYSTEM_PYTHON = """
import json, runpy, sys, types
from unittest import mock

libraries, file, launches = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
sys.path.append(libraries)
ros = mock.MagicMock()
for name in ("launch", "launch.actions", "launch.event_handlers", "launch_ros.actions"):
    sys.modules[name] = ros
sys.modules["launch.logging"], ros.launch_config.log_dir = ros, sys.argv[4]
runpy.run_path(file)["generate_launch_description"]()
names = [call.args[0] for call in ros.DeclareLaunchArgument.call_args_list]
for given in launches:
    context = types.SimpleNamespace(launch_configurations=dict.fromkeys(names, "") | given)
    ros.OpaqueFunction.call_args.kwargs["function"](context)
print(json.dumps([names, [call.kwargs for call in ros.Node.call_args_list]]))
"""


@pytest.fixture
def launch(tmp_path):
    """The interpreter has another path than ours, and sees only `ALLOWED` and its own library."""
    (libraries := tmp_path / "libraries").mkdir()
    for name in ALLOWED:
        (libraries / name).symlink_to(Path(importlib.util.find_spec(name).origin).parent)
    (python := tmp_path / "python").symlink_to(sys.executable)

    def launch(*launches, file=LAUNCH_FILES[0], **variables):
        command = [python, "-I", "-S", "-c", SYSTEM_PYTHON, libraries, file, json.dumps(launches)]
        command.append(tmp_path / "log")
        with private_domain():
            return subprocess.run(
                command, env={**os.environ, **variables}, capture_output=True, text=True
            )

    return launch


@pytest.mark.parametrize("file", LAUNCH_FILES, ids=lambda file: file.name)
def test_a_launch_file_lists_its_arguments_with_no_pip_package(launch, file):
    done = launch(file=file)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[0] == list(LAUNCH_ARGUMENTS)


def test_the_nodes_start_on_the_interpreter_that_built_them(launch):
    done = launch({"bridge": "portable", "publish_tf": "false", "rviz": "false"})
    assert done.returncode == 0, done.stderr
    nodes = json.loads(done.stdout)[1]
    assert {"simulator", "control", "lifecycle_manager"} < {each["exec_name"] for each in nodes}
    (executable,) = {each["executable"] for each in nodes}
    assert Path(executable).parent == Path(sys.executable).parent


def test_the_launchs_log_is_private(launch, tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "log").chmod(0o755)
    launch({"nodes": "reasonin"})
    assert (tmp_path / "log").stat().st_mode & 0o777 == 0o700


def test_a_bad_argument_ends_the_launch_with_its_name(launch):
    assert "nodes: name one or more of" in launch({"nodes": "reasonin"}).stderr.splitlines()[-1]


@pytest.mark.slow
def test_the_launch_holds_its_nodes_names_once_it_is_planned(launch):
    assert "already running" in launch({"nodes": "agent"}, {"nodes": "agent"}).stderr


def test_a_build_by_a_python_without_the_pip_packages_is_explained(launch, tmp_path):
    (tmp_path / "pydantic.py").touch()
    path = f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}"
    error = launch({}, PYTHONPATH=path).stderr.splitlines()[-1]
    assert "'pydantic'" in error
    assert "python -m colcon build" in error
