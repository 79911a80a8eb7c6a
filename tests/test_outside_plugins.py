"""The example plug-ins, installed as an outsider's package would be, pass every contract suite."""

import os
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow

WORKSPACE = Path(__file__).parents[1]
NAME = "example"
SUITE_OF_GROUP = {
    "edge_vla.segmenters": "edge_vla_perception/test/test_segmenter_contract.py",
    "edge_vla.scene_models": "edge_vla_perception/test/test_scene_model_contract.py",
    "edge_vla.grasp_generators": "edge_vla_control/test/test_grasp_generator_contract.py",
    "edge_vla.embodiments": "edge_vla_control/test/test_embodiment_contract.py",
    "edge_vla.interpreters": "edge_vla_reasoning/test/test_interpreter_contract.py",
    "edge_vla.event_sinks": "edge_vla_agent/test/test_event_sink_contract.py",
}
PRINT_PLUGIN_FILES = f"""
import inspect, sys
from edge_vla_common.config.plugins import load_plugin
for group in sys.argv[1:]:
    print(inspect.getfile(load_plugin(group, {NAME!r})))
"""


def run(*command, site=None):
    """Run a program in the workspace, with the folder ``site`` on Python's search path."""
    search_path = os.pathsep.join(map(str, filter(None, [site, os.environ.get("PYTHONPATH")])))
    variables = os.environ | {"PYTHONPATH": search_path}
    return subprocess.run(
        command, cwd=WORKSPACE, env=variables, capture_output=True, text=True, timeout=900
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which the example package has been built and installed, with no network."""
    folder = tmp_path_factory.mktemp("site")
    offline = ["--offline", "--no-config", "--no-cache", "--no-build-isolation", "--no-deps"]
    install = ["uv", "pip", "install", *offline, "--python", sys.executable, "--target", folder]
    done = run(*install, WORKSPACE / "examples" / "plugins")
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def contract_run(site, tmp_path_factory):
    """The example's cases of all suites, and their output. One process imports ROS only once."""
    report = tmp_path_factory.mktemp("report") / "report.xml"
    options = ["-p", "no:cacheprovider", "-k", NAME, f"--junit-xml={report}"]
    done = run(sys.executable, "-m", "pytest", *SUITE_OF_GROUP.values(), *options, site=site)
    output = done.stdout + done.stderr
    assert done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), output
    return list(ElementTree.parse(report).iter("testcase")), output


def test_every_contract_suite_has_an_example(site):
    (package,) = distributions(path=[str(site)])
    declared = {(each.group, each.name) for each in package.entry_points}
    assert declared == {(group, NAME) for group in SUITE_OF_GROUP}
    suites = WORKSPACE.glob("*/test/test_*_contract.py")
    assert {str(each.relative_to(WORKSPACE)) for each in suites} == set(SUITE_OF_GROUP.values())


def test_each_plugin_is_loaded_from_the_installed_package_by_its_entry_point(site):
    done = run(sys.executable, "-c", PRINT_PLUGIN_FILES, *SUITE_OF_GROUP, site=site)
    folders = [Path(file).parent for file in done.stdout.splitlines()]
    assert folders == [site / "edge_vla_example_plugins"] * len(SUITE_OF_GROUP), done.stderr


@pytest.mark.parametrize("group", SUITE_OF_GROUP)
def test_the_installed_example_passes_its_contract_suite(contract_run, group):
    all_cases, output = contract_run
    module = Path(SUITE_OF_GROUP[group]).stem
    cases = [case for case in all_cases if case.get("classname").endswith(module)]
    assert any(NAME in case.get("name").partition("[")[2] for case in cases), output
    # A case with no child element has passed: it has not failed, and was not skipped.
    assert [case.get("name") for case in cases if len(case)] == [], output
