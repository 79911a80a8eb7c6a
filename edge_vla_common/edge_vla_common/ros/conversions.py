"""Conversions between Edge-VLA's plain types and its messages."""

from dataclasses import asdict, fields
from enum import Enum
from typing import Any, TypeVar

import numpy as np
from geometry_msgs.msg import Vector3

from edge_vla_common.errors import ErrorCode, InputError
from edge_vla_common.geometry.transforms import Pixel, yaw_of
from edge_vla_common.ros import primitives
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import InstructionResult, Outcome, Timings
from edge_vla_common.types.scene import Entity, EntityKind, Mask, Scene
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import ExecuteInstruction

EnumT = TypeVar("EnumT", bound=Enum)


def enum_from_message(kind: type[EnumT], value: str) -> EnumT:
    """The member that a string field names, or `InputError`."""
    try:
        return kind(value)
    except ValueError:
        choices = ", ".join(member.value for member in kind)
        raise InputError(f"'{value}' is no {kind.__name__.lower()}. Use {choices}.") from None


def _pixel(values: Any) -> Pixel:
    if len(values) != 2:
        raise InputError("A pixel needs an x and a y.")
    return int(values[0]), int(values[1])


def entity_to_message(entity: Entity) -> msg.Entity:
    x, y, z = (float(extent) for extent in entity.size_m)
    return msg.Entity(
        id=entity.id,
        kind=entity.kind.value,
        pose=primitives.pose_to_message(entity.entity_to_base),
        size=Vector3(x=x, y=y, z=z),
        footprint=primitives.floats_to_message(entity.footprint_m),
        points=primitives.floats_to_message(entity.points_m),
        support_id=entity.support_id,
        visible_fraction=float(entity.visible_fraction),
        pixel=list(_pixel(entity.pixel)),
        mask_origin=list(_pixel(entity.mask.origin)),
        mask=primitives.image_to_message(entity.mask.inside * np.uint8(255), "mono8"),
        picture=primitives.image_to_message(entity.picture, "rgba8"),
    )


def entity_from_message(message: msg.Entity) -> Entity:
    entity_to_base = primitives.pose_from_message(message.pose)
    return Entity(
        id=message.id,
        kind=enum_from_message(EntityKind, message.kind),
        center_m=entity_to_base[:3, 3],
        yaw_rad=yaw_of(entity_to_base),
        size_m=np.array([message.size.x, message.size.y, message.size.z]),
        footprint_m=np.array(message.footprint, dtype=np.float64).reshape(-1, 2),
        points_m=np.array(message.points, dtype=np.float64).reshape(-1, 3),
        pixel=_pixel(message.pixel),
        mask=Mask(_pixel(message.mask_origin), primitives.image_from_message(message.mask) > 0),
        picture=primitives.image_from_message(message.picture),
        support_id=message.support_id,
        visible_fraction=message.visible_fraction,
    )


def scene_to_message(scene: Scene, *, with_image: bool = True) -> msg.Scene:
    message = msg.Scene(
        camera_info=primitives.intrinsics_to_message(scene.camera.intrinsics),
        camera_pose=primitives.pose_to_message(scene.camera.optical_to_base),
        table_z=float(scene.table_z_m),
        entities=[entity_to_message(entity) for entity in scene.entities],
        warnings=list(scene.warnings),
        recognitions=[
            msg.Recognition(thing=thing, entity_ids=list(ids))
            for thing, ids in scene.recognitions.items()
        ],
        rules_digest=scene.rules_digest,
    )
    message.header.stamp = primitives.time_to_message(scene.stamp_s)
    message.header.frame_id = scene.frame_id
    if with_image and scene.image is not None:
        message.image = primitives.image_to_message(scene.image, "rgb8")
    return message


def scene_from_message(message: msg.Scene) -> Scene:
    return Scene(
        stamp_s=primitives.seconds_of(message.header.stamp),
        frame_id=message.header.frame_id,
        camera=Camera(
            primitives.intrinsics_from_message(message.camera_info),
            primitives.pose_from_message(message.camera_pose),
        ),
        table_z_m=message.table_z,
        entities=tuple(entity_from_message(entity) for entity in message.entities),
        image=primitives.image_from_message(message.image) if message.image.height else None,
        warnings=tuple(message.warnings),
        recognitions={each.thing: tuple(each.entity_ids) for each in message.recognitions},
        rules_digest=message.rules_digest,
    )


def step_to_message(step: Step) -> msg.Step:
    return msg.Step(
        task=step.task.value,
        relation=step.relation.value if step.relation else "",
        object_px=list(_pixel(step.object_px)),
        target_px=list(_pixel(step.target_px)) if step.target_px else [],
        object_id=step.object_id,
        target_id=step.target_id,
        object_name=step.object_name,
        target_name=step.target_name,
        spot=[float(each) for each in step.spot_m or ()],
        batch=step.batch,
        resume_id=step.resume_id,
        note=step.note,
    )


def step_from_message(message: msg.Step) -> Step:
    return Step(
        task=enum_from_message(Task, message.task),
        relation=enum_from_message(Relation, message.relation) if message.relation else None,
        object_px=_pixel(message.object_px),
        target_px=_pixel(message.target_px) if len(message.target_px) else None,
        object_id=message.object_id,
        target_id=message.target_id,
        object_name=message.object_name,
        target_name=message.target_name,
        spot_m=(message.spot[0], message.spot[1]) if len(message.spot) == 2 else None,
        batch=message.batch,
        resume_id=message.resume_id,
        note=message.note,
    )


def arm_state_to_message(state: ArmState) -> msg.ArmState:
    """The caller fills in the header."""
    return msg.ArmState(
        moving=bool(state.moving),
        at_home=bool(state.at_home),
        holding=bool(state.holding),
        held_id=state.held_id,
        gripper_width=float(state.gripper_width_m),
        tool_pose=primitives.pose_to_message(state.tool_to_base),
        body=primitives.floats_to_message(state.body_spheres_m),
        stop_count=state.stop_count,
    )


def arm_state_from_message(message: msg.ArmState) -> ArmState:
    return ArmState(
        moving=message.moving,
        at_home=message.at_home,
        holding=message.holding,
        held_id=message.held_id,
        gripper_width_m=message.gripper_width,
        tool_to_base=primitives.pose_from_message(message.tool_pose),
        body_spheres_m=np.array(message.body, dtype=np.float64).reshape(-1, 4),
        stop_count=message.stop_count,
    )


def result_to_message(result: InstructionResult) -> ExecuteInstruction.Result:
    return ExecuteInstruction.Result(
        instruction=result.instruction,
        outcome=result.outcome.value,
        code=int(result.code),
        code_name=result.code.name,
        message=result.message,
        steps=[step_to_message(step) for step in result.steps],
        timings=msg.Timings(**asdict(result.timings)),
        steps_done=result.steps_done,
        retries=result.retries,
        goal_id=result.goal_id,
    )


def result_from_message(message: ExecuteInstruction.Result) -> InstructionResult:
    return InstructionResult(
        instruction=message.instruction,
        outcome=Outcome(message.outcome),
        code=ErrorCode(message.code),
        message=message.message,
        steps=tuple(step_from_message(step) for step in message.steps),
        timings=Timings(
            **{each.name: getattr(message.timings, each.name) for each in fields(Timings)}
        ),
        steps_done=message.steps_done,
        retries=message.retries,
        goal_id=message.goal_id,
    )
