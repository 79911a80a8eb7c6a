"""The node over real ROS, with its real planning process, driving an arm without physics."""

import pytest

from edge_vla_control.parameters import installed_planner

pytest.importorskip("rclpy")
pytest.importorskip(installed_planner())

from contextlib import ExitStack

import numpy as np
from control_bench import FAR_POSE, running_bench
from control_ros import DEADLINE_S, eventually
from control_scenes import box_and_card, step_of
from std_srvs.srv import SetBool, Trigger

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ErrorCode
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.ros import conversions, primitives
from edge_vla_common.ros.calls import presence_of
from edge_vla_common.ros.threads import on_executor

SCENE = conversions.scene_to_message(box_and_card())
STEP = conversions.step_to_message(step_of())


@pytest.fixture(scope="module")
def shared_bench():
    yield from running_bench(supervisor_timeout_s=DEADLINE_S)


@pytest.fixture
def bench(shared_bench):
    assert shared_bench.run("home").arm.at_home
    return shared_bench


@pytest.mark.slow
def test_a_stop_in_mid_carry_keeps_the_grip_and_refuses_older_goals(bench):
    picked = bench.run("pick", scene=SCENE, step=STEP)
    assert (picked.code, picked.arm.held_id, picked.arm.header.frame_id) == (0, 1, "base_link")
    assert len(picked.planned_tool_pose) == len(picked.reached_tool_pose) == 1
    replies = []
    bench.once_fast(
        lambda: replies.append(bench.pool.submit(bench.stop.call, Trigger.Request(), DEADLINE_S))
    )
    stopped = bench.run("place", scene=SCENE, step=STEP)
    assert (stopped.code, stopped.arm.holding, stopped.arm.moving) == (
        ErrorCode.STOPPED,
        True,
        False,
    )
    assert replies[0].result().success
    trace = stopped.joint_trace
    assert len(trace.positions_rad) == 6 * len(trace.stamps_s) > 12
    assert trace.stamps_s[0] >= picked.joint_trace.stamps_s[-1]
    assert (len(stopped.planned_tool_pose), len(stopped.reached_tool_pose)) == (1, 0)
    count = picked.arm.stop_count
    assert bench.run("home", stop_count=count).code == ErrorCode.STOPPED
    placed = bench.run("place", scene=SCENE, step=STEP, stop_count=count + 1)
    assert (placed.code, placed.arm.holding) == (0, False)
    assert {"planning", "moving", "gripping"} <= set(bench.stages)
    assert any(state.moving and state.body for state in bench.states)
    assert bench.paths[-1].poses


def test_a_cancel_halts_the_arm(bench):
    cancel = CancelToken()
    bench.once_fast(cancel.cancel)
    result = bench.move(cancel=cancel)
    assert (result.code, result.arm.moving) == (ErrorCode.CANCELLED, False)
    assert result.arm.tool_pose.position.y > -0.3


def test_a_stack_with_perception_never_moves_with_the_path_unwatched(bench, monkeypatch):
    monitor = bench.control._arm.manipulator.executor.path_monitor
    impatient = monitor._parameters.model_copy(update={"timeout_s": 0.1})
    monkeypatch.setattr(monitor, "_parameters", impatient)
    monkeypatch.setattr(monitor, "is_required", False)  # Restored for the tests that follow.
    with bench.beating("perception"):  # It is active, but has not subscribed to the requests.
        eventually(lambda: monitor.is_required)
        commands = len(bench.robot.commands)
        assert bench.move().code == ErrorCode.STALE_CAMERA
    assert len(bench.robot.commands) == commands
    monkeypatch.setattr(monitor, "_parameters", impatient.model_copy(update={"enabled": False}))
    assert bench.move().code == ErrorCode.OK


def test_a_silent_supervisor_halts_the_arm(bench, monkeypatch):
    impatient = bench.control._settings.model_copy(update={"supervisor_timeout_s": 0.1})
    monkeypatch.setattr(bench.control, "_settings", impatient)
    result = bench.move(supervisor="agent")
    assert (result.code, "heartbeat" in result.message) == (ErrorCode.STOPPED, True)


@pytest.mark.slow
def test_a_dead_supervisor_halts_the_carry_at_once_and_the_grip_is_kept(bench):
    assert bench.run("pick", scene=SCENE, step=STEP).arm.holding
    with presence_of(bench, "agent").bind() as mark:
        bench.once_fast(mark.close)
        result = bench.run("place", scene=SCENE, step=STEP, supervisor="agent")
    assert (result.code, "has died" in result.message) == (ErrorCode.STOPPED, True)
    assert (result.arm.holding, result.arm.moving) == (True, False)
    assert bench.run("place", scene=SCENE, step=STEP).code == ErrorCode.OK


def test_a_restarted_supervisor_does_not_answer_for_the_old_goal(bench):
    with bench.beating("agent", "unconfigured"):
        result = bench.move(supervisor="agent")
    assert (result.code, "restarted" in result.message) == (ErrorCode.STOPPED, True)


def test_a_restart_is_noticed_though_the_first_heartbeats_were_lost(bench):
    with bench.beating("agent"), ExitStack() as later:
        bench.once_fast(lambda: later.enter_context(bench.beating("agent", run_id=1)))
        result = bench.move(supervisor="agent")
    assert (result.code, "restarted" in result.message) == (ErrorCode.STOPPED, True)


def test_an_arm_that_is_not_sensed_is_not_reported_at_home(bench):
    bench.has_arm = False
    try:
        eventually(lambda: not bench.states[-1].at_home)
        result = bench.run("home")
        assert (result.code, result.arm.at_home) == (ErrorCode.STALE_JOINT_STATES, False)
    finally:
        bench.has_arm = True
    eventually(lambda: bench.states[-1].at_home)


def test_both_base_frames_reach_the_same_spot_and_no_frame_is_refused(bench):
    half_turn = transform_from_rpy((0, 0, 0), (0, 0, np.pi))
    for pose, frame in ((FAR_POSE, "base_link"), (half_turn @ FAR_POSE, "base")):
        reached = primitives.pose_from_message(bench.move(pose, frame).arm.tool_pose)
        assert reached == pytest.approx(FAR_POSE, abs=0.005)
    assert bench.move(frame="").code == ErrorCode.INVALID_INPUT


@pytest.mark.parametrize(("skill", "words"), [("juggle", "no skill"), ("pick", "needs a step")])
def test_a_bad_goal_is_explained(bench, skill, words):
    result = bench.run(skill)
    assert (result.code, words in result.message) == (ErrorCode.INVALID_INPUT, True)


@pytest.fixture
def confirming_bench():
    yield from running_bench(confirm=True)


@pytest.mark.slow
def test_confirm_mode_moves_only_on_a_yes(confirming_bench):
    bench = confirming_bench

    def answer(yes):
        return bench.confirm.call(SetBool.Request(data=yes), DEADLINE_S).success

    def previewed():
        bench.stages.clear()
        result = bench.pool.submit(bench.move)
        eventually(lambda: "confirming" in bench.stages and bench.paths)
        return result

    assert not answer(True)
    result = previewed()
    assert bench.run("open").code == ErrorCode.BUSY
    assert answer(False)
    assert result.result().code == ErrorCode.CANCELLED
    assert not bench.robot.commands
    result = previewed()
    assert answer(True)
    assert result.result().code == ErrorCode.OK
    result = previewed()
    on_executor(bench.control, bench.control.trigger_deactivate)
    assert result.result().code == ErrorCode.STOPPED
    assert bench.run("home").code == ErrorCode.NOT_READY
    on_executor(bench.control, bench.control.trigger_cleanup).result(DEADLINE_S)
    assert not bench.stop.call(Trigger.Request(), DEADLINE_S).success
