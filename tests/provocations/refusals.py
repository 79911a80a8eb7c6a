"""Faults and bad requests that must end a goal before anything moves."""

import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from control_rig import Rig
from geometry_msgs.msg import PoseStamped
from mock_cell import CARD, CUBE, LIMIT_S, MOVE, faithful, transit
from simulated_cell import eventually
from synthetic_table import Solid
from vlm_mock_server import Reply, points_at

from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import primitives
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.result import Outcome
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_perception.perceiver import Perceiver
from edge_vla_reasoning.interpreters import load_interpreter
from provocations import error_of, provokes

PICK = "pick up the red cube"


def answered(cell, instruction, *script):
    cell.model.script = list(script)
    return cell.client.execute(instruction)


@provokes(ErrorCode.INTERNAL_ERROR, "perception")
def a_bug_in_a_node(cell):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Perceiver, "perceive", lambda *_: {}["lost"])
        return cell.client.execute(MOVE)


@provokes(ErrorCode.CANCELLED)
def a_cancel_right_after_sending(cell):
    cell.world.camera_runs = False
    goal = cell.client.start(MOVE)
    goal.cancel()
    return goal.result()


def while_the_model_thinks(cell, event):
    """The event ends the goal, and the right answer comes only after that."""
    release = threading.Event()
    cell.model.script = [lambda asked: (release.wait(LIMIT_S), faithful(asked))[1]]
    goal = cell.client.start(MOVE)
    assert eventually(lambda: cell.model.asked or goal.wait(0))
    event(goal)
    result = goal.result()
    release.set()
    cell.wait(0.5)
    return result


@provokes(ErrorCode.STOPPED)
def a_stop_before_the_arm_has_moved(cell):
    return while_the_model_thinks(cell, lambda _: cell.client.stop())


@provokes(ErrorCode.BUSY, MOVE)
def a_second_goal(cell):
    second = []
    first = while_the_model_thinks(
        cell, lambda goal: (second.append(cell.client.execute(PICK)), goal.cancel())
    )
    assert (first.code, second[0].outcome) == (ErrorCode.CANCELLED, Outcome.REFUSED)
    return second[0]


@provokes(ErrorCode.NOT_READY, "reasoning node is inactive")
def an_inactive_node(cell):
    transit(cell.nodes["reasoning"], "deactivate")
    result = cell.client.execute(MOVE)
    transit(cell.nodes["reasoning"], "activate")
    return result


@provokes(ErrorCode.TIMEOUT, "observe")
def a_node_that_does_not_answer(cell):
    cell.world.camera_runs = False
    with cell.configured("agent", {"perception_timeout_s": 0.1}):
        return cell.client.execute(MOVE)


@provokes(ErrorCode.INVALID_INPUT, "request key")
def a_request_key_that_is_used_again(cell):
    cell.client.execute("never move", request_key="once")
    return cell.client.execute(MOVE, request_key="once")


@provokes(ErrorCode.INVALID_CONFIGURATION, "tf2_ros")
def a_parameter_that_needs_a_missing_package(cell):
    node = cell.nodes["perception"]
    parameters = node._parameters_type(camera_pose={"source": "tf"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tf2_ros", None)
        return error_of(node.load, parameters)


def with_joint_states(cell, alter):
    def altered(state):
        alter(state)
        return state

    cell.world.alter_joint_state = altered
    assert eventually(cell.nodes["control"].waiting_for)
    return cell.client.execute(MOVE)


@provokes(ErrorCode.CLOCK_MISMATCH, "use_sim_time")
def joint_states_on_calendar_time(cell):
    def restamp(state):
        state.header.stamp.sec += 1_800_000_000

    return with_joint_states(cell, restamp)


@provokes(ErrorCode.STALE_CAMERA, "'/camera/color/image_raw' is")
def a_camera_that_has_stopped(cell):
    with cell.configured("perception", {"camera.triggered_timeout_s": 0.3}):
        assert eventually(lambda: not cell.nodes["perception"].waiting_for())
        cell.world.camera_runs = False
        result = cell.client.execute(MOVE)
    assert " s old" in result.message
    return result


@provokes(ErrorCode.BAD_FRAME, "unit")
def millimetres_sent_as_floats(cell):
    cell.world.alter_depth = lambda depth: depth * 1000
    return cell.client.execute(MOVE)


@provokes(ErrorCode.NO_DEPTH, "depth")
def a_cube_with_no_depth(cell):
    cell.world.alter_depth = lambda depth: np.where(depth < 0.998, np.nan, depth)
    return answered(cell, MOVE, faithful, points_at((108, 103), camera_size=(320, 240)))


@provokes(ErrorCode.NO_TABLE)
def a_camera_that_sees_no_plane(cell):
    cell.world.alter_depth = lambda depth: np.random.default_rng(0).uniform(0.3, 4, depth.shape)
    return cell.client.execute(MOVE)


@provokes(ErrorCode.NO_CAMERA_POSE, "camera_optical_frame")
def a_camera_that_tf_does_not_know(cell):
    empty_tf = SimpleNamespace(
        Buffer=lambda: SimpleNamespace(lookup_transform=lambda *frames: {}[frames[0]]),
        TransformListener=lambda *_: SimpleNamespace(unregister=lambda: None),
        TransformException=KeyError,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tf2_ros", empty_tf)
        with cell.configured("perception", {"camera_pose.source": "tf"}):
            return cell.client.execute(MOVE)


@provokes(ErrorCode.CAMERA_DRIFT, "optical frame")
def a_camera_pose_of_the_body_frame(cell):
    with cell.configured("perception", {"camera_pose.rpy_deg": [0.0, 90.0, 180.0]}):
        return cell.client.execute(MOVE)


@provokes(ErrorCode.NOT_UNDERSTOOD)
def half_a_sentence(_):
    return error_of(load_interpreter().interpret("move the mug to").raise_unless_understood)


@provokes(ErrorCode.AMBIGUOUS, '3 things match "red cube"')
def one_name_for_three_cubes(cell):
    cell.world.solids += [Solid((0.4, 0.0)), Solid((0.6, -0.1))]
    return cell.client.execute("pick the red cube")


@provokes(ErrorCode.NOT_FOUND, "banana")
def a_banana_among_cubes(cell):
    on_bare_table = [{"bbox_2d": [20, 180, 50, 210], "label": "banana"}]

    def model(pointing):
        def reply(asked):
            if "Name each thing" in asked.text:
                return {"1": "red cube", "2": "card"}
            return pointing if "Point at" in asked.text else {"things": []}

        return reply

    replies = [[], "There is no banana in the image.", on_bare_table]
    results = [answered(cell, "pick up the banana", faithful, model(each)) for each in replies]
    assert len({(each.code, each.message.partition(".")[0]) for each in results}) == 1
    return results[0]


@provokes(ErrorCode.UNSUPPORTED)
def a_throw(cell):
    return cell.client.execute("throw the red cube at the card")


@provokes(ErrorCode.PROHIBITED)
def a_prohibition(cell):
    return cell.client.execute(f"don't {MOVE}")


@provokes(ErrorCode.MODEL_UNAVAILABLE, "503")
def a_server_that_is_still_loading(cell):
    return answered(cell, MOVE, Reply(status=503, raw=b""))


@provokes(ErrorCode.MODEL_TIMEOUT, "The model at")
def a_model_that_answers_too_late(cell):
    with cell.configured("reasoning", {"generative.timeout_s": 0.3}):
        return while_the_model_thinks(cell, lambda _: None)


@provokes(ErrorCode.BAD_MODEL_REPLY)
def replies_that_must_never_be_patched_into_a_plan(cell):
    replies = [
        (PICK, Reply('{"steps":[{"do":"pick up","wh', "length"), "cut off"),
        (PICK, '{"steps":[],"steps":[]}', "repeats the key"),
        (MOVE, "Done, the cube is in the bowl", ""),
        (MOVE, {"steps": [{"do": "pour", "what": "the red cube"}]}, "pour"),
    ]
    for instruction, reply, cause in replies:
        cell.model.asked.clear()
        result = answered(cell, instruction, reply)
        assert (result.code, cause in result.message) == (ErrorCode.BAD_MODEL_REPLY, True)
        assert 1 < len(cell.model.asked) <= 4
    return result


def moving(cell, thing, target, name="card"):
    cell.world.solids = [thing, target]
    return cell.client.execute(f"put the red thing on the {name}")


@provokes(ErrorCode.OUT_OF_REACH)
def a_cube_outside_the_workspace(cell):
    return moving(cell, Solid((0.45, -0.36)), CARD)


@provokes(ErrorCode.NOT_GRASPABLE, "wide")
def a_box_wider_than_the_hand(cell):
    # The target is raised, so the box cannot be pushed there either.
    return moving(
        cell,
        Solid(CUBE.at, (0.11, 0.11, 0.05)),
        Solid(CARD.at, (0.13, 0.13, 0.03), (30, 60, 200)),
        "box",
    )


@provokes(ErrorCode.NO_ROOM)
def a_ball_as_the_target(cell):
    return moving(cell, CUBE, Solid(CARD.at, (0.07,) * 3, (30, 60, 200), shape="sphere"), "ball")


@provokes(ErrorCode.NO_PATH)
def a_pose_in_the_table(cell):
    pose = pointing_down(np.array([0.45, 0.0, -0.015]), 0.0)
    stamped = PoseStamped(pose=primitives.pose_to_message(pose))
    stamped.header.frame_id = "base_link"
    return cell.manipulate("move_to_pose", tool_pose=stamped)


@provokes(ErrorCode.GUARD_REJECTED, "not at its start")
def an_arm_that_is_pushed_after_its_motion_was_planned(_):
    rig = Rig()

    def push(_):
        rig.robot.joints = rig.robot.joints + 0.05
        rig.wait(0.1)

    rig.preview = push
    pose = pointing_down(np.array([0.45, 0.0, 0.2]), 0.0)
    error = error_of(rig.run, MotionPrimitive.MOVE_TO_POSE, tool_to_base=pose)
    assert not rig.robot.commands
    return error


@provokes(ErrorCode.BAD_JOINT_STATES, "wrist_2_joint")
def a_missing_wrist_joint(cell):
    def drop_the_wrist(state):
        del state.name[4], state.position[4]

    return with_joint_states(cell, drop_the_wrist)
