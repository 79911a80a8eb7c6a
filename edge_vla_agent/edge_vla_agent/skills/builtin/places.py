"""Skills that teach, list and forget named tool poses, and move the tool to one."""

from pydantic import Field

from edge_vla_agent.skills import Arguments, Effect, Output, SkillContext, skill
from edge_vla_agent.skills.builtin.looking import RobotState, sensed_arm
from edge_vla_agent.skills.builtin.moving import move_tool
from edge_vla_agent.skills.places import Places
from edge_vla_agent.skills.things import ToolPose, Words
from edge_vla_agent.state import PLACES_FILE, adoption_hint
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.embodiment import Capability


class PlaceName(Arguments):
    name: Words = Field(description="The name of a taught place.")


class TeachArguments(PlaceName):
    pose: ToolPose | None = Field(default=None, description="Null for where the fingertips are.")
    replace: bool = Field(default=False, description="Allow a known name to get the new pose.")


class TaughtPlaces(Output):
    places: dict[str, ToolPose]


@skill(Effect.STORES, requires=[Capability.ARM], example={"name": "handover"})
def teach_place(context: SkillContext, arguments: TeachArguments) -> TaughtPlaces:
    """Keep the fingertips' present pose, or a given one, under a name."""
    pose = arguments.pose
    if pose is None:
        arm = sensed_arm(context)
        if arm.moving:
            raise EdgeVlaError(ErrorCode.BUSY, "The arm is moving. Teach the place once it stands.")
        pose = ToolPose.of(arm.tool_to_base)
    context.shared(Places).teach(arguments.name, pose, replace=arguments.replace)
    message = f'"{arguments.name}" is at {list(pose.position_m)}.'
    return TaughtPlaces(message=message, places={arguments.name: pose})


@skill(Effect.READS)
def list_places(context: SkillContext, _: Arguments) -> TaughtPlaces:
    """List the taught places."""
    places = context.shared(Places).all()
    hint = "" if places else adoption_hint(context.parameters, PLACES_FILE)
    message = f"Taught places: {', '.join(places) or 'none'}.{hint}"
    return TaughtPlaces(message=message, places=places)


@skill(Effect.STORES, example={"name": "handover"})
def forget_place(context: SkillContext, arguments: PlaceName) -> Output:
    """Delete a taught place."""
    context.shared(Places).forget(arguments.name)
    return Output(message=f'"{arguments.name}" is forgotten.')


@skill(Effect.MOVES, requires=[Capability.ARM], example={"name": "handover"}, has_dry_run=True)
def move_to_place(context: SkillContext, arguments: PlaceName) -> RobotState:
    """Move the fingertips to a taught place. The hand keeps what it holds."""
    return move_tool(context, context.shared(Places).pose_of(arguments.name))
