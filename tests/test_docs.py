import re
from pathlib import Path

import pytest

from edge_vla_common.config.parameters import declarations
from edge_vla_common.errors import ErrorCode
from edge_vla_sim.worlds.scene_file import SHOWCASE, load_scene
from edge_vla_tools.cli.parameter_reference import reference_page
from edge_vla_tools.stack import NODE_PARAMETERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_parameter_page_is_current():
    assert (ROOT / "docs" / "parameters.md").read_text() == reference_page()


@pytest.mark.parametrize("node", NODE_PARAMETERS)
def test_every_parameter_is_described(node):
    assert not [each.name for each in declarations(NODE_PARAMETERS[node]()) if not each.description]


def test_the_first_ros_goal_is_a_task_of_the_default_scene():
    page = (ROOT / "docs" / "reference.md").read_text()
    assert load_scene(SHOWCASE).task_for(re.search(r"{instruction: '(.+)'}", page)[1]).goals


def test_every_error_code_is_explained():
    page = (ROOT / "docs" / "reference.md").read_text()
    assert not [code for code in ErrorCode if f"| {code.value} | `{code.name}` |" not in page]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_source_refers_to_pages_that_exist():
    for file in [*ROOT.glob("edge_vla_*/edge_vla_*/**/*.py"), *ROOT.glob("launcher/**/*.py")]:
        for name, anchor in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", file.read_text()):
            assert not anchor or anchor in anchors(ROOT / name), f"{file}: {name}#{anchor}"
            assert (ROOT / name).exists(), f"{file}: {name}"
