"""The skills on the whole stack: over MCP, and as the manual's examples use them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
import tomllib
from mcp import Client, StdioServerParameters
from simulated_cell import LIMIT_S, edge_vla, eventually, running_cell

from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.worlds.scene_file import load_scene

ROOT = Path(__file__).parents[1]
MORE_TASKS = """\
  - {instruction: hold, goals: [{object: ball, relation: held}]}
  - instruction: shift
    goals: [{object: red cube, relation: moved_by, area: [-0.01, 0.04, 0.01, 0.06]}]
  - {instruction: turn, goals: [{object: red cube, relation: turned_by, turn_deg: -30}]}
"""


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def install_the_example_package(folder):
    """Write the example skill's package and metadata as pip would install them."""
    (folder / "my_skills.py").write_text(examples("getting-started.md", "python")[1])
    project = tomllib.loads(examples("getting-started.md", "toml")[0])["project"]
    (info := folder / "my_skills-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n{name} = {value}\nbroken = no_such_module\n"
            for group, entries in project["entry-points"].items()
            for name, value in entries.items()
        )
    )


@pytest.fixture(scope="module")
def scene_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "table.yaml"
    path.write_text(examples("getting-started.md", "yaml")[0] + MORE_TASKS)
    return path


@pytest.fixture(scope="module")
def cell(tmp_path_factory, scene_file):
    install_the_example_package(site := tmp_path_factory.mktemp("site"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        with running_cell(tmp_path_factory.mktemp("logs"), scene="shapes") as cell:
            assert cell.client.skills.load_scene(str(scene_file)).require_ok()
            yield cell


def judging(cell, scene_file, task):
    scene = load_scene(scene_file)
    return TaskWatcher(scene, scene.task_for(task), cell.simulator.status().robot)


def test_an_mcp_client_looks_picks_and_cancels(cell, scene_file):
    configured = json.loads(examples("skills.md", "json")[0])["mcpServers"]["edge-vla"]
    assert configured["env"].keys() <= os.environ.keys()
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "edge_vla_tools.cli.main", *configured["args"]],
        env=dict(os.environ),
    )

    def arm():
        return cell.client.skills.robot_state().output

    async def session():
        async with Client(command) as client:
            assert {"pick", "show_each"} <= {
                each.name for each in (await client.list_tools()).tools
            }
            assert (await client.call_tool("get_image")).content[1].mime_type == "image/png"

            with judging(cell, scene_file, "hold") as judge:
                picked = await client.call_tool("pick", {"thing": "the blue ball"})
                assert picked.structured_content["outcome"] == "done"
                assert judge.verdict().success
            assert not (await client.call_tool("reset_scene")).is_error

            async with anyio.create_task_group() as picking:
                picking.start_soon(client.call_tool, "pick", {"thing": "the red cube"})
                assert await anyio.to_thread.run_sync(eventually, lambda: not arm()["at_home"])
                picking.cancel_scope.cancel()
            return await client.call_tool("get_outcome", {"wait_s": 60})

    fetched = anyio.run(session).structured_content["output"]["result"]
    assert (fetched["skill"], fetched["outcome"]) == ("pick", "cancelled")
    assert not arm()["holding"]
    assert eventually(lambda: not arm()["moving"])


@pytest.mark.parametrize("page", ["getting-started.md", "skills.md"])
def test_the_client_examples_work(cell, scene_file, page):
    assert cell.client.skills.reset_scene().ok
    script = [sys.executable, "-c", examples(page, "python")[0]]
    with judging(cell, scene_file, "put the red cube in the bin") as judge:
        printed = subprocess.run(script, capture_output=True, text=True, timeout=LIMIT_S)
        assert judge.verdict().success, printed
    assert "cube" in printed.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("task", "arguments"), [("shift", {"offset_m": [0, 0.05]}), ("turn", {"turn_deg": -30})]
)
def test_a_stated_distance_or_angle_is_kept(cell, scene_file, task, arguments):
    assert cell.client.skills.reset_scene().ok
    with judging(cell, scene_file, task) as judge:
        cell.client.skills.place(thing="the red cube", **arguments).require_ok()
        assert judge.verdict().success


def test_the_tutorials_skill_works(cell):
    shown = edge_vla("call", "show_each", '{"description": "the ball"}', "--json")
    assert (shown.returncode, json.loads(shown.stdout)["output"]["count"]) == (0, 1)
