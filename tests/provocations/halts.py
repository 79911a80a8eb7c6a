"""Faults that interrupt a carry. The arm must stop, keep its load, and not resume by itself."""

import json
import subprocess
import threading
from types import SimpleNamespace

import pytest
from mock_cell import CARD, LIMIT_S, MOVE, transit
from simulated_cell import EDGE_VLA, eventually
from synthetic_table import Solid

from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros.calls import presence_of
from edge_vla_common.types.result import Outcome
from edge_vla_tools.cli.main import main
from provocations import provokes


def assert_stands_with_its_load(cell):
    """The arm stays still and keeps its load, even after the fault has been cleared."""
    cell.wait(0.6)
    robot = cell.world.robot
    joints, commands = robot.joints, len(robot.commands)
    cell.repair()
    cell.wait(1.0)
    assert robot.joints == pytest.approx(joints, abs=1e-3)
    assert len(robot.commands) == commands
    assert cell.world.held
    assert eventually(lambda: cell.arm.holding and not cell.arm.moving)


def interrupted_carry(cell, interrupt):
    """The robot's time waits until control has reacted, so the carry cannot end first."""
    carrying = threading.Event()
    cell.world.once_carrying = lambda: (cell.world.pause_until_commanded(), carrying.set())
    goal = cell.client.start(MOVE)
    assert carrying.wait(LIMIT_S), goal.result().message
    interrupt(goal)
    result = goal.result()
    assert result.outcome is Outcome.CANCELLED, result.message
    assert_stands_with_its_load(cell)
    return result


def broken_carry(cell, fault):
    cell.world.once_carrying = fault
    result = cell.client.execute(MOVE)
    assert (result.outcome, result.retries) == (Outcome.FAILED, 0), result.message
    assert_stands_with_its_load(cell)
    return result


@provokes(ErrorCode.CANCELLED, moves=True)
def a_cancel_during_the_carry(cell):
    return interrupted_carry(cell, lambda goal: goal.cancel())


@provokes(ErrorCode.CANCELLED, moves=True)
def terminating_the_command_during_the_carry(cell):
    with subprocess.Popen([*EDGE_VLA, "do", "--json", MOVE], stdout=subprocess.PIPE) as command:
        cell.world.once_carrying = lambda: (cell.world.pause_until_commanded(), command.terminate())
        result = json.loads(command.communicate(timeout=LIMIT_S)[0])
    assert_stands_with_its_load(cell)
    return SimpleNamespace(code=ErrorCode[result["code"]], message=result["message"])


@provokes(ErrorCode.STOPPED, "on request", moves=True)
def a_stop_during_the_carry(cell):
    statuses = []
    result = interrupted_carry(cell, lambda _: statuses.append(main(["stop"])))
    assert statuses == [0]
    return result


@provokes(ErrorCode.STOPPED, "control node was deactivated", moves=True)
def deactivating_control_during_the_carry(cell):
    result = interrupted_carry(cell, lambda _: transit(cell.nodes["control"], "deactivate"))
    transit(cell.nodes["control"], "activate")
    assert_stands_with_its_load(cell)
    return result


@provokes(ErrorCode.STOPPED, "agent was deactivated", moves=True)
def deactivating_the_agent_during_the_carry(cell):
    result = interrupted_carry(cell, lambda _: transit(cell.nodes["agent"], "deactivate"))
    transit(cell.nodes["agent"], "activate")
    assert_stands_with_its_load(cell)
    return result


@provokes(ErrorCode.NOT_READY, "perception node has died", moves=True)
def a_node_that_dies_during_the_carry(cell):
    node = cell.nodes["perception"]
    try:
        return broken_carry(
            cell, lambda: (cell.world.pause_until_commanded(), node._presence.close())
        )
    finally:
        node._presence = presence_of(node, "perception").bind()


@provokes(ErrorCode.NOT_READY, "I cannot sense the arm", moves=True)
def control_that_dies_during_the_carry(cell):
    node = cell.nodes["control"]
    cell.world.once_carrying = lambda: (cell.world.pause_until_commanded(), node._presence.close())
    try:
        result = cell.client.execute(MOVE)
        assert "The arm is" not in result.message
        assert cell.client.call("robot_state").code is ErrorCode.NOT_READY
    finally:
        node._presence = presence_of(node, "control").bind()
        cell.client.stop()  # The node is alive after all, and still runs its motion.
    return result


@provokes(ErrorCode.STALE_JOINT_STATES, " s old", moves=True)
def joint_states_that_cease_during_the_carry(cell):
    def fall_silent():
        cell.world.alter_joint_state = lambda _: None
        cell.world.robot.time_s += 21

    result = broken_carry(cell, fall_silent)
    assert "I cannot sense the arm" in result.message
    assert eventually(lambda: cell.client.call("robot_state").output.get("holding"))
    return result


@provokes(ErrorCode.STALE_JOINT_STATES, "paused", moves=True)
def a_simulator_that_is_paused_during_the_carry(cell):
    feed = cell.nodes["control"]._arm.feed
    usual = feed._parameters

    def pause():
        cell.world.pause_until_commanded()
        feed._parameters = usual.model_copy(update={"joint_state_timeout_s": 0.3})

    try:
        return broken_carry(cell, pause)
    finally:
        feed._parameters = usual


@provokes(ErrorCode.TRACKING_ERROR, "from where it should be", moves=True)
def an_arm_that_is_blocked_during_the_carry(cell):
    return broken_carry(cell, lambda: setattr(cell.world.robot, "blocked", True))


@provokes(ErrorCode.PATH_BLOCKED, "0.18) m", moves=True)
def a_hand_that_comes_over_the_target_as_the_fingers_close(cell):
    def reach_in():
        cell.world.solids.append(Solid(CARD.at, (0.18, 0.09, 0.03), bottom=0.15))

    cell.world.before_closing = reach_in
    result = cell.client.execute(MOVE)
    assert (result.outcome, result.retries) == (Outcome.FAILED, 0), result.message
    cell.world.solids.pop()
    assert_stands_with_its_load(cell)
    return result


@provokes(ErrorCode.PROTECTIVE_STOP, "program is not running", moves=True)
def a_safety_stop_during_the_carry(cell):
    return broken_carry(cell, lambda: cell.world.run_program(False))


@provokes(ErrorCode.DRIVER_FAILED, "fingers", moves=True)
def fingers_that_jam_on_the_load(cell):
    return broken_carry(cell, lambda: setattr(cell.world, "fingers_move", False))
