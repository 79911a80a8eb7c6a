"""Read-only skills that report on the scene and on the robot's state."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
from pydantic import Field

from edge_vla_agent.skills import Arguments, Effect, Image, Output, SkillContext, skill
from edge_vla_agent.skills.things import Thing, ToolPose, Words, things_of
from edge_vla_agent.wording import UNKNOWN_ARM
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import Picture, Scene


class ImageArguments(Arguments):
    with_ids: bool = Field(default=False, description="Write each thing's id on it.")


class CameraImage(Output):
    image: Image
    width: int
    height: int


@skill(Effect.READS)
def get_image(context: SkillContext, arguments: ImageArguments) -> CameraImage:
    """Take a picture of the table with the robot's camera."""
    scene = context.robot.observe(context.cancel)
    if scene.image is None:
        raise EdgeVlaError(ErrorCode.BAD_FRAME, "Perception sent no image.")
    picture = _with_ids(scene.image, scene) if arguments.with_ids else scene.image
    height, width = picture.shape[:2]
    return CameraImage(
        message=" ".join([f"The table, at {width} x {height} pixels.", *scene.warnings]),
        image=Image.of(picture),
        width=width,
        height=height,
    )


def _with_ids(picture: Picture, scene: Scene) -> Picture:
    image = PIL.Image.fromarray(picture)
    draw = PIL.ImageDraw.Draw(image)
    for entity in scene.entities:
        if entity.visible_fraction > 0 and scene.view_of(entity) is scene.views[0]:
            corner = (int(entity.mask.origin[0]), int(entity.mask.origin[1]))
            left, top, right, bottom = draw.textbbox(corner, str(entity.id))
            draw.rectangle((left - 2, top - 2, right + 2, bottom + 2), fill="black")
            draw.text(corner, str(entity.id), fill="white")
    return np.asarray(image)


class Things(Output):
    things: list[Thing]


@skill(Effect.READS)
def describe_scene(context: SkillContext, _: Arguments) -> Things:
    """List everything on the table, with its id, label, colour, place and size."""
    scene = context.observe()
    answer = context.models.describe(scene, context.cancel)
    return Things(message=answer.text, things=things_of(answer, scene))


class FindArguments(Arguments):
    description: Words = Field(description="A name or a description in plain words.")


@skill(Effect.READS, example={"description": "the red cubes"})
def find(context: SkillContext, arguments: FindArguments) -> Things:
    """List the things on the table that fit a description. The list is empty if none does."""
    scene = context.observe()
    answer = context.models.find(arguments.description, scene, context.cancel)
    return Things(message=answer.text, things=things_of(answer, scene))


class QuestionArguments(Arguments):
    question: Words = Field(description="About what is on the table now.")


@skill(Effect.READS, example={"question": "how many cubes are in the bin?"})
def answer(context: SkillContext, arguments: QuestionArguments) -> Things:
    """Answer a question about the table in the message, and list the things that it is about."""
    scene = context.observe()
    reply = context.models.answer(
        arguments.question, scene, context.cancel, context.conversation_id
    )
    # The reasoning node does not know which entity is held, so add that to its answer.
    arm = context.robot.arm_state()
    held_labels = [
        each.label
        for each in reply.entity_labels
        if arm.is_current and arm.holding and each.entity_id == arm.held_id
    ]
    message = " ".join([reply.text, *(f"The {label} is in my hand." for label in held_labels)])
    return Things(message=message, things=things_of(reply, scene))


class RobotState(Output):
    moving: bool
    at_home: bool
    holding: bool
    held_id: int | None = Field(description="The thing in the hand, if it is known.")
    gripper_width_m: float
    tool: ToolPose


@skill(Effect.READS)
def robot_state(context: SkillContext, _: Arguments) -> RobotState:
    """Tell whether the arm moves, where its fingertips are, and what the hand holds."""
    return state_of(context)


def sensed_arm(context: SkillContext) -> ArmState:
    """The arm's state, or ``NOT_READY`` if the control node has no current reading."""
    arm = context.robot.arm_state()
    if not arm.is_current:
        raise EdgeVlaError(
            ErrorCode.NOT_READY,
            f"{UNKNOWN_ARM} Check that the control node is active and gets joint states.",
        )
    return arm


def state_of(context: SkillContext) -> RobotState:
    arm = sensed_arm(context)
    where = "is moving" if arm.moving else "is home" if arm.at_home else "stands away from home"
    load = f"thing {arm.held_id}" if arm.held_id else "something"
    return RobotState(
        message=f"The arm {where}, and the hand {f'holds {load}' if arm.holding else 'is empty'}.",
        moving=arm.moving,
        at_home=arm.at_home,
        holding=arm.holding,
        held_id=arm.held_id or None,
        gripper_width_m=round(arm.gripper_width_m, 4),
        tool=ToolPose.of(arm.tool_to_base),
    )
