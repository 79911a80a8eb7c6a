"""Skills that move the arm or the gripper directly, stop them, or report on an earlier call."""

import numpy as np
from pydantic import Field

from edge_vla_agent.skills import Arguments, Effect, Output, SkillContext, skill
from edge_vla_agent.skills.builtin.looking import RobotState, state_of
from edge_vla_agent.skills.things import ToolPose
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import Transform
from edge_vla_common.types.embodiment import Capability
from edge_vla_common.types.motion import ArmState, MotionPrimitive, MotionRequest

_ARRIVAL_TOLERANCE_M = 0.01  # The largest tool position error that counts as arrived.


def move(
    context: SkillContext, motion: MotionPrimitive, tool_to_base: Transform | None = None
) -> ArmState:
    """Observe the obstacles, then have the control node run one motion primitive."""
    context.report("observing")
    request = MotionRequest(
        primitive=motion,
        scene=context.robot.observe(context.cancel),
        tool_to_base=tool_to_base,
        dry_run=context.dry_run,
    )
    return context.robot.run(request, context.cancel, lambda each: context.report(each.value)).arm


def _state_after(context: SkillContext, failure: str = "") -> RobotState:
    """The robot's state as output. A ``failure`` sentence raises ``NOT_VERIFIED`` instead."""
    state = state_of(context)
    if context.dry_run:
        return state.model_copy(update={"message": "That can be done. Nothing has moved."})
    if failure:
        raise EdgeVlaError(ErrorCode.NOT_VERIFIED, f"{failure} {state.message}")
    return state


def move_tool(context: SkillContext, pose: ToolPose) -> RobotState:
    """Move the tool to a pose, and verify from the joint states that it arrived."""
    arm = move(context, MotionPrimitive.MOVE_TO_POSE, pose.tool_to_base)
    error_m = float(np.linalg.norm(arm.tool_to_base[:3, 3] - pose.position_m))
    failure = (
        f"The fingertips ended {error_m * 1000:.0f} mm off."
        if error_m > _ARRIVAL_TOLERANCE_M
        else ""
    )
    return _state_after(context, failure)


@skill(
    Effect.MOVES,
    requires=[Capability.ARM],
    example={"position_m": [0.5, 0.0, 0.2]},
    has_dry_run=True,
)
def move_to_pose(context: SkillContext, arguments: ToolPose) -> RobotState:
    """Move the fingertips to a pose, on a path that avoids what the camera sees."""
    return move_tool(context, arguments)


@skill(Effect.MOVES, requires=[Capability.ARM], has_dry_run=True)
def home(context: SkillContext, _: Arguments) -> RobotState:
    """Move the arm home, out of the camera's view. The hand keeps what it holds."""
    arm = move(context, MotionPrimitive.HOME)
    return _state_after(context, "" if arm.at_home else "The arm did not reach home.")


@skill(Effect.MOVES, requires=[Capability.ARM, Capability.GRIPPER], has_dry_run=True)
def put_down(context: SkillContext, _: Arguments) -> RobotState:
    """Set the held thing down where it was picked, or as near as there is room, and go home."""
    held_id = context.robot.arm_state().held_id
    if not (move(context, MotionPrimitive.PUT_BACK).holding or context.dry_run):
        context.tally.note_moved(held_id)
    arm = move(context, MotionPrimitive.HOME)
    return _state_after(context, "The gripper did not let go." if arm.holding else "")


@skill(Effect.MOVES, requires=[Capability.GRIPPER], has_dry_run=True)
def open_gripper(context: SkillContext, _: Arguments) -> RobotState:
    """Open the hand where it is. What it holds falls, so prefer place or put_down."""
    arm = move(context, MotionPrimitive.OPEN)
    return _state_after(context, "The gripper did not let go." if arm.holding else "")


@skill(Effect.MOVES, requires=[Capability.GRIPPER], has_dry_run=True)
def close_gripper(context: SkillContext, _: Arguments) -> RobotState:
    """Close the hand where it is, until the fingers meet or stall on something."""
    move(context, MotionPrimitive.CLOSE)
    return _state_after(context)


@skill(Effect.HALTS)
def stop(context: SkillContext, _: Arguments) -> Output:
    """Halt the arm at once, whoever is moving it, and end every running call. The grip is kept."""
    return Output(message=context.halt())


class OutcomeArguments(Arguments):
    key: str = Field(
        default="",
        max_length=1000,
        description="The call's request key. Empty for the latest call with a key, or over MCP.",
    )
    wait_s: float = Field(default=0.0, ge=0, le=600, description="How long to wait for its end.")


class KnownOutcome(Output):
    running: bool
    result: dict[str, object] | None = Field(description="That call's result, once it has ended.")


@skill(Effect.READS, example={"key": "pick-1", "wait_s": 10})
def get_outcome(context: SkillContext, arguments: OutcomeArguments) -> KnownOutcome:
    """Tell how an earlier call ended, or that it still runs. Use it after a time-out."""
    result = context.outcome_of(arguments.key, arguments.wait_s)
    if result is None:
        return KnownOutcome(message="It is still running.", running=True, result=None)
    message = f"Its outcome is {result.outcome.value}. {result.message}"
    return KnownOutcome(message=message, running=False, result=result.to_json())
