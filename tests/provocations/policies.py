"""Error codes from slow, broken and unsafe policies behind a real socket, and some good runs."""

import contextlib
import sys
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from control_rig import Rig
from mock_cell import CARD, CUBE, LIMIT_S
from simulated_cell import eventually

from edge_vla_agent.skills import Arguments, Effect, Output, Registry, SkillContext, skill
from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros.calls import presence_of
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_skills.policy.rollout import Rollout, StopReason
from provocations import provokes

sys.path += [
    str(Path(__file__).parents[2] / each / "test") for each in ("edge_vla_agent", "edge_vla_skills")
]

from scripted_policy import ScriptedPolicy, actions_of, turning, write_mapping
from toy_agent import Collector

PROMPT = "pick up the red cube"


def through(*tips_m, closed=False):
    """A reply that goes through poses that point down, with 15 rows to each."""

    def reply(observation):
        rig, corners = Rig(), [observation["joints"].astype(float)]
        for tip_m in tips_m:
            corners.append(rig.reach(pointing_down(np.array(tip_m), 0.0), corners[-1]))
        rows = [np.linspace(*corners[i : i + 2], 16)[1:] for i in range(len(tips_m))]
        return actions_of(np.vstack(rows), closed)

    return reply


PICKING = (through((*CUBE.at, 0.15), (*CUBE.at, 0.02)), through((*CUBE.at, 0.15), closed=True))


@contextlib.contextmanager
def serving(cell, *script, mapping=None, **options):
    """Give the agent the skill `roll_out`, which fails as its rollout does."""
    collector = Collector()
    run = SimpleNamespace(rollout=None, drafts=collector.drafts)

    @skill(Effect.MOVES, example={})
    def roll_out(context: SkillContext, _: Arguments) -> Output:
        """Run the scripted policy."""
        run.rollout = Rollout(context, "scripted", PROMPT, **options)
        run.stop_reason = run.rollout.run()
        if run.rollout.error:
            raise run.rollout.error
        return Output(message=run.stop_reason.value)

    agent = cell.nodes["agent"]._agent
    usual = agent.parameters, agent.registry
    with tempfile.TemporaryDirectory() as folder, ScriptedPolicy(*script) as run.server:
        path = write_mapping(Path(folder), **{"address": run.server.address, **(mapping or {})})
        parameters = agent.parameters.model_copy(update={"policies": (str(path),)})
        agent.configure(parameters, Registry(parameters, [*agent.registry, roll_out]))
        agent.events.attach("test", collector)
        try:
            yield run
        finally:
            agent.configure(*usual)


def rolled_out(cell, *script, **options):
    with serving(cell, *script, **options) as run:
        run.result = cell.client.call("roll_out")
    return run


def turned_rad(cell):
    robot = cell.world.robot
    return robot.joints - robot.profile.home_rad


def interrupted(cell, interrupt):
    """Interrupt a long turn. The robot's time waits for control, so the turn cannot end first."""
    under_way = threading.Event()

    def on_arm(*_):
        if turned_rad(cell)[0] > 0.02 and not under_way.is_set():
            cell.world.pause_until_commanded()
            under_way.set()

    with serving(cell, turning(1.5, 200), on_arm=on_arm, stop=(end := threading.Event())) as run:
        call = cell.client.start_call("roll_out")
        assert under_way.wait(LIMIT_S)
        interrupt(SimpleNamespace(call=call, end=end))
        result = call.result()
    cell.wait(0.5)
    assert turned_rad(cell)[0] < 1.4
    assert eventually(lambda: not cell.arm.moving)
    assert len(run.server.asked) == 1
    return result


@provokes(ErrorCode.OK, moves=True)
def a_policy_picks_and_a_planned_skill_places(cell):
    run = rolled_out(cell, *PICKING)
    rollout = run.rollout
    assert (run.stop_reason, rollout.chunks) == (StopReason.SETTLED, 3), run.result.message
    cube = min(rollout.first.scene.entities, key=lambda each: each.center_m[1])
    assert rollout.last.arm.held_id == cube.id
    first = run.server.asked[0][1]
    assert (first["prompt"], first["rgb"].shape) == (PROMPT, (32, 32, 3))
    (motion,), (trace,) = run.drafts[-1].log.motions, run.drafts[-1].traces.values()
    assert (motion.skill, motion.policy.prompt, motion.policy.chunks) == ("follow", PROMPT, 3)
    assert trace.positions_rad[-1] == pytest.approx(cell.world.robot.joints, abs=0.01)

    (card,) = (each for each in rollout.first.scene.entities if each is not cube)
    result = cell.client.call("place", {"target": card.id})
    assert cell.world.solids[0].at == pytest.approx(CARD.at, abs=0.02), result.message
    return result


@provokes(ErrorCode.OK, "settled", moves=True)
def a_late_reply_never_reaches_the_arm_and_the_next_request_has_a_new_connection(cell):
    asked_again = threading.Event()

    def late(observation):
        assert asked_again.wait(LIMIT_S)
        return turning(0.3, joint=5)(observation)

    def prompt(observation):
        asked_again.set()
        return turning(0.1)(observation)

    run = rolled_out(cell, late, prompt, mapping={"timeout_s": 0.5, "max_late_replies": 20})
    assert [number for number, _ in run.server.asked[:2]] == [0, 1]
    assert run.rollout.late_replies >= 1
    assert turned_rad(cell)[0] > 0.09
    assert max(abs(each.end_rad[5]) for each in cell.world.robot.commands) < 1e-6
    return run.result


@provokes(ErrorCode.OK, "settled", moves=True)
def a_policy_is_asked_while_the_arm_moves_and_the_arm_waits_when_it_is_slow(cell):
    robot, snapshots, waited_at = cell.world.robot, [], []

    def held_back(observation):
        assert eventually(
            lambda: robot._playing[1] > robot._playing[0].duration_s and not cell.arm.moving
        )
        waited_at.append(robot.joints)
        cell.wait(2.0)
        waited_at.append(robot.joints)
        return turning(0.05, 20)(observation)

    def on_arm(*_):
        if not snapshots[1:] and robot.commands:  # The next look is then of a moving arm.
            assert eventually(lambda: turned_rad(cell)[0] > 0.05)

    robot.trace.clear()
    script = (turning(0.5, 200), turning(0.05, 20), held_back)
    options = {"on_frame": snapshots.append, "on_arm": on_arm}
    run = rolled_out(cell, *script, mapping={"actions": {"ask_ahead_s": 10}}, **options)
    first, second = (observation["joints"][0] for _, observation in run.server.asked[:2])
    assert 0.05 <= second - first < 0.5
    assert [each.perceived for each in snapshots[:2]] == [True, False]
    assert snapshots[1].scene.stamp_s > snapshots[0].scene.stamp_s
    assert (waited_at[0] == waited_at[1]).all()
    assert turned_rad(cell)[0] < 0.45  # The second chunk replaced the rest of the first.
    assert max(np.abs(each.velocities_rad_s).max() for each in robot.commands) < 0.4
    return run.result


@provokes(ErrorCode.OK, "chunks", moves=True)
def a_policy_that_never_ends_gets_only_so_many_chunks(cell):
    run = rolled_out(cell, *[turning(0.05)] * 9, max_chunks=2)
    assert turned_rad(cell)[0] == pytest.approx(0.1, abs=0.005)
    return run.result


@provokes(ErrorCode.OK, "time", moves=True)
def a_policy_that_never_ends_gets_only_so_much_time(cell):
    return rolled_out(cell, *[turning(0.1, 200)] * 9, max_duration_s=3.0).result


@provokes(ErrorCode.POLICY_UNAVAILABLE, "cannot be reached")
def a_policy_server_that_is_down(cell):
    with ScriptedPolicy() as server:
        pass
    return rolled_out(cell, mapping={"address": server.address}).result


@provokes(ErrorCode.POLICY_TIMEOUT, "within 0.1 s")
def a_policy_that_never_answers(cell):
    over = threading.Event()
    silence = [lambda _: over.wait(LIMIT_S) and None] * 2
    with serving(cell, *silence, mapping={"timeout_s": 0.1, "max_late_replies": 1}) as run:
        run.result = cell.client.call("roll_out")
        over.set()
    assert run.rollout.late_replies == 2
    return run.result


@provokes(ErrorCode.BAD_POLICY_REPLY, "nan in row 0")
def a_policy_that_sends_nan(cell):
    return rolled_out(cell, turning(np.nan)).result


@provokes(ErrorCode.GUARD_REJECTED, "would jump")
def a_policy_that_jumps(cell):
    return rolled_out(cell, turning(1.0, 1)).result


@provokes(ErrorCode.GUARD_REJECTED, "would hit the table", moves=True)
def a_policy_that_dives_into_the_table(cell):
    run = rolled_out(cell, through((0.6, 0.0, 0.15)), through((0.6, 0.0, -0.015)))
    assert run.rollout.last.arm.tool_to_base[2, 3] == pytest.approx(0.15, abs=0.002)
    assert cell.client.call("home").code is ErrorCode.OK
    return run.result


@provokes(ErrorCode.OK, "requested", moves=True)
def ending_a_policy_from_another_thread(cell):
    def end(run):
        assert cell.manipulate("open").code == ErrorCode.BUSY
        assert cell.client.call("home").code is ErrorCode.BUSY
        run.end.set()

    return interrupted(cell, end)


@provokes(ErrorCode.CANCELLED, moves=True)
def a_cancel_while_a_policy_runs(cell):
    return interrupted(cell, lambda run: run.call.cancel())


@provokes(ErrorCode.STOPPED, "on request", moves=True)
def a_stop_while_a_policy_runs(cell):
    return interrupted(cell, lambda _: cell.client.stop())


@provokes(ErrorCode.STOPPED, "'agent' has died", moves=True)
def a_supervisor_that_dies_while_a_policy_runs(cell):
    agent = cell.nodes["agent"]
    # A client that saw this death too would give up after a second, in a race with the braking.
    # So the client treats the agent as remote, and waits for the result that control caused.
    remote = presence_of(agent, "agent_on_another_machine")
    try:
        with mock.patch.object(cell.client._run_skill, "_presence", remote):
            return interrupted(cell, lambda _: agent._presence.close())
    finally:
        agent._presence = presence_of(agent, "agent").bind()


@provokes(ErrorCode.CANCELLED, "declined", moves=True)
def each_chunk_waits_to_be_confirmed(cell):
    control = cell.nodes["control"]

    def answer(approve, asked):
        assert eventually(lambda: len(run.server.asked) == asked)
        assert eventually(lambda: control._running.stage.value == "confirming")
        assert len(cell.world.robot.commands) == asked - 1
        cell.client.confirm(approve)

    with cell.confirming(), serving(cell, turning(0.1), turning(0.1)) as run:
        call = cell.client.start_call("roll_out")
        answer(True, 1)
        answer(False, 2)
        result = call.result()
    assert turned_rad(cell)[0] == pytest.approx(0.1, abs=0.005)
    return result
