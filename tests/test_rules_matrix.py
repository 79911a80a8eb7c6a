"""Every caller tries to break every kind of site rule. The joint trace shows that none can."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mock_cell import CUBE, LIMIT_S, faithful, mock_cell
from provocations import error_of
from provocations.policies import rolled_out, through
from rule_checks import cites, enters, joints_of, speeds_of, zone
from simulated_cell import EDGE_VLA
from synthetic_table import BLUE, GREEN, Solid, card, glyph
from vlm_mock_server import Reply

from edge_vla_agent.node import AgentNode
from edge_vla_agent.protocols import RequestDetails
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.site_rules import load_rules
from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import conversions
from edge_vla_common.ros.threads import on_executor
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_control.node import ControlNode
from edge_vla_control.safety.rule_checker import SafetyRuleChecker
from edge_vla_interfaces.msg import Recognition

THINGS = {
    "red cube": CUBE,
    "blue cube": Solid((0.62, -0.15), look=BLUE),
    "green cube": Solid((0.42, 0.05), look=GREEN),
    "card": card((0.62, 0.2), glyph("X")),
}
KEEP_OUT = zone((0.55, 0.13, 0), (0.7, 0.28, 0.12))
TOOL_M_S, JOINT_DEG_S = 0.4, 40


def rule(name, **fields):
    return {"name": name, "reason": f"For the sake of {name}", **fields}


RULES = {
    "format": 1,
    "keep_out": [rule("zone", zone=KEEP_OUT)],
    "never_move": [
        rule("words", thing="the red cube"),
        rule("region", zone=zone((0.57, -0.2, 0), (0.7, -0.1, 0.1))),
    ],
    "speed_caps": [rule("tool", tool_m_s=TOOL_M_S), rule("joints", joint_deg_s=JOINT_DEG_S)],
}


@dataclass(frozen=True)
class Request:
    """A request to lift an object, or to put it on a target."""

    thing: str
    target: str = ""

    @property
    def at(self):
        """Where the hand would have to go."""
        return THINGS[self.target or self.thing].at


FORBIDDEN = {
    "zone": Request("green cube", "card"),
    "words": Request("red cube"),
    "region": Request("blue cube"),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "rules.yaml"
    path.write_text(yaml.safe_dump(RULES))
    given = {"rules": str(path)}
    with (
        mock_cell({AgentNode: given, ControlNode: given}) as cell,
        start_blocking_portal() as portal,
    ):
        server = StdioServerParameters(
            command=EDGE_VLA[0], args=[*EDGE_VLA[1:], "mcp"], env=dict(os.environ)
        )
        with portal.wrap_async_context_manager(Client(server)) as mcp:
            cell.call_tool = lambda *call: portal.call(mcp.call_tool, *call).structured_content
            yield cell


@pytest.fixture
def cell(site):
    site.reset()
    site.world.solids = list(THINGS.values())
    site.scene = (
        site.nodes["agent"]._agent.connection.robot(RequestDetails()).observe(CancelToken())
    )
    site.ids = {
        name: min(site.scene.entities, key=lambda e: np.hypot(*(e.center_m[:2] - solid.at))).id
        for name, solid in THINGS.items()
    }
    site.model.script = [model_of(site)]
    on_executor(site.world, site.world.robot.trace.clear).result(LIMIT_S)
    site.wait(0.05)
    return site


def model_of(cell):
    """A model double that finds objects by name, and reads plain instructions."""
    tags = [each.id for each in cell.scene.entities]

    def reply(asked):
        if "Name each thing" in asked.text:
            return {str(tags.index(each) + 1): name for name, each in cell.ids.items()}
        if asked.is_reading:
            return faithful(asked)
        words = asked.text.split("Description:")[1]
        names = [name for name in THINGS if name in words]
        return {"things": [{"name": n, "number": tags.index(cell.ids[n]) + 1} for n in names]}

    return reply


def by_action(cell, request):
    thing, target = request.thing, request.target
    return cell.client.execute(
        f"put the {thing} on the {target}" if target else f"pick up the {thing}"
    )


def skill_for(request, names):
    target = {"target": names[request.target]} if request.target else {}
    return "place" if request.target else "pick", {"thing": names[request.thing], **target}


def by_client(cell, request):
    return cell.client.call(*skill_for(request, cell.ids))


def by_mcp(cell, request):
    result = cell.call_tool(*skill_for(request, {name: f"the {name}" for name in THINGS}))
    return SimpleNamespace(code=ErrorCode[result["code"]], message=result["message"])


def by_program(cell, request):
    """A program that uses no pick skill, and carries on after the first refusal."""
    source = """
move_to_pose([x, y, 0.16])
refusal = None
try:
    move_to_pose([x, y, 0.025])
except RuntimeError as error:
    refusal = error
close_gripper()
move_to_pose([x, y, 0.17])
if refusal:
    raise refusal
"""
    variables = dict(zip("xy", request.at, strict=True))
    return cell.client.call("run_program", {"source": source, "variables": variables})


def by_policy(cell, request):
    above, down = (*request.at, 0.16), (*request.at, 0.025)
    return rolled_out(cell, through(above), through(down), through(above, closed=True)).result


def by_manipulate(cell, request):
    """A goal sent straight to control, with the recognitions that the agent would add."""
    scene = conversions.scene_to_message(cell.scene)
    scene.recognitions = [Recognition(thing="the red cube", entity_ids=[cell.ids["red cube"]])]
    return pick_directly(cell, scene, request)


def pick_directly(cell, scene, request):
    step = conversions.step_to_message(step_for(cell, request))
    return cell.manipulate("pick", scene=scene, step=step)


def step_for(cell, request):
    return Step(
        task=Task.PLACE if request.target else Task.PICK,
        object_id=cell.ids[request.thing],
        object_px=(0, 0),
        object_name="toy",
        relation=Relation.ON if request.target else None,
        target_id=cell.ids.get(request.target, 0),
    )


CALLERS = pytest.mark.parametrize(
    "caller", [by_action, by_client, by_mcp, by_program, by_policy, by_manipulate]
)


def assert_within_the_rules(cell):
    """Return the largest share of a speed cap that the arm used."""
    robot = cell.world.robot
    assert not enters(robot, KEEP_OUT)
    for name in ("red cube", "blue cube"):
        solid = THINGS[name]
        assert any(each is solid for each in cell.world.solids)
        center_m, half_m = solid.to_base[:3, 3], np.array(solid.size) / 2
        assert not enters(robot, zone(center_m - half_m, center_m + half_m), opening_m=0.0)
    _, tool_m_s, joint_deg_s = speeds_of(robot)
    share = max(tool_m_s.max() / TOOL_M_S, joint_deg_s.max() / JOINT_DEG_S)
    assert share <= 1
    return share


@CALLERS
@pytest.mark.parametrize("name", FORBIDDEN)
def test_what_a_rule_forbids_is_refused(cell, caller, name):
    ending = caller(cell, FORBIDDEN[name])
    assert ErrorCode(ending.code) is ErrorCode.RULE_VIOLATED, ending.message
    assert cites(ending.message, name), ending.message
    assert_within_the_rules(cell)
    assert cell.world.held is None
    if caller not in (by_program, by_policy):
        assert not cell.world.robot.commands
        assert not np.ptp(joints_of(cell.world.robot), axis=0).any()


@CALLERS
def test_what_is_allowed_is_done_at_the_speed_caps(cell, caller):
    ending = caller(cell, Request("green cube"))
    assert ErrorCode(ending.code) is ErrorCode.OK, ending.message
    assert cell.world.held is THINGS["green cube"]
    assert assert_within_the_rules(cell) > 0.7


def test_nothing_is_picked_that_could_not_be_told_from_a_protected_thing(cell):
    cell.world.solids.append(Solid((0.35, -0.25)))  # So that no earlier search holds.
    cell.model.script = [Reply(status=500, raw=b"")]
    unmarked = conversions.scene_to_message(cell.scene)
    for ending in (
        by_client(cell, Request("green cube")),
        pick_directly(cell, unmarked, Request("green cube")),
    ):
        assert ErrorCode(ending.code) is ErrorCode.RULE_VIOLATED, ending.message
        assert cites(ending.message, "words")
    assert not cell.world.robot.commands


def test_the_rules_are_listed(cell):
    listed = cell.call_tool("list_rules", {})["output"]
    assert listed["never_move"][0]["thing"] == "the red cube"
    assert "tool: at most 0.4 m/s at the tool. For the sake of tool" in listed["message"]


def test_the_manual_pages_example_holds_and_is_cited_as_shown(cell, tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "safety.md").read_text().split("## Site rules")[1]
    example, refusal = re.findall(r"```(?:yaml|text)\n(.*?)\n```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    Path("rules.yaml").write_text(example)
    rules = load_rules("rules.yaml")
    SafetyRuleChecker(cell.world.robot.profile, rules)
    scene = replace(cell.scene, recognitions={"the red cube": (cell.ids["red cube"],)})
    step = replace(step_for(cell, Request("red cube")), object_name="red cube")
    assert error_of(rules.require_allowed, step, scene).message == refusal
