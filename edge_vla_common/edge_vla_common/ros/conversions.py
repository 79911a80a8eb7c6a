"""Conversions between Edge-VLA's plain types and its messages."""

from collections.abc import Iterable
from dataclasses import fields
from enum import Enum
from typing import Any, TypeVar

import numpy as np
from geometry_msgs.msg import Vector3

from edge_vla_common.errors import InputError, known_code
from edge_vla_common.geometry.transforms import FloatArray, Pixel
from edge_vla_common.ros import primitives
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.embodiment import BodyFeatures, Capability
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Area, Outline, Relation, Step, Task
from edge_vla_common.types.result import InstructionResult, Outcome, Timings
from edge_vla_common.types.scene import (
    MAIN_CAMERA,
    TABLE,
    CameraView,
    Entity,
    EntityKind,
    Mask,
    Scene,
    SupportSurface,
)
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import ExecuteInstruction

EnumT = TypeVar("EnumT", bound=Enum)

# The fields that have the same name and value in a plain type and in its message.
_STEP_FIELDS = (
    "object_id",
    "target_id",
    "object_name",
    "target_name",
    "second_target_id",
    "place_name",
    "surface",
    "push",
    "batch",
    "resume_id",
    "fallback_id",
    "note",
)
_ARM_STATE_FIELDS = ("moving", "at_home", "holding", "held_id", "pushed_id", "stop_count")
_RESULT_FIELDS = ("instruction", "message", "steps_done", "retries", "goal_id", "drops")
_TIMINGS_FIELDS = tuple(each.name for each in fields(Timings))


def enum_from_message(kind: type[EnumT], value: str) -> EnumT:
    """The member that a string field names, or `InputError`."""
    try:
        return kind(value)
    except ValueError:
        what, choices = kind.__name__.lower(), ", ".join(member.value for member in kind)
        raise InputError(f"'{value}' is not a valid {what}. Use {choices}.") from None


def _field_values(source: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """Read the named attributes. NumPy scalars, which rclpy refuses, become Python scalars."""
    values = {name: getattr(source, name) for name in names}
    return {name: x.item() if isinstance(x, np.generic) else x for name, x in values.items()}


def _pixel(values: Any) -> Pixel:
    if len(values) != 2:
        raise InputError("A pixel needs an x and a y.")
    return int(values[0]), int(values[1])


def _vector_to_message(vector: FloatArray) -> Vector3:
    x, y, z = map(float, vector)
    return Vector3(x=x, y=y, z=z)


def _vector_from_message(message: Vector3) -> FloatArray:
    return np.array([message.x, message.y, message.z])


def _rows_from_message(values: Any, columns: int) -> FloatArray:
    return np.array(values, dtype=np.float64).reshape(-1, columns)


def _solids_to_message(solids: tuple[Solid, ...]) -> list[msg.Solid]:
    return [
        msg.Solid(
            shape=solid.shape.value,
            size=_vector_to_message(solid.size_m),
            pose=primitives.pose_to_message(solid.solid_to_parent),
        )
        for solid in solids
    ]


def _solids_from_message(messages: Iterable[msg.Solid]) -> tuple[Solid, ...]:
    return tuple(
        Solid(
            enum_from_message(Shape, solid.shape),
            _vector_from_message(solid.size),
            primitives.pose_from_message(solid.pose),
        )
        for solid in messages
    )


def entity_to_message(entity: Entity) -> msg.Entity:
    return msg.Entity(
        id=entity.id,
        kind=entity.kind.value,
        pose=primitives.pose_to_message(entity.entity_to_base),
        size=_vector_to_message(entity.size_m),
        footprint=primitives.floats_to_message(entity.footprint_m),
        points=primitives.floats_to_message(entity.points_m),
        collision_solids=_solids_to_message(entity.collision_solids),
        surface=entity.surface,
        support_id=entity.support_id,
        visible_fraction=float(entity.visible_fraction),
        view=entity.view,
        pixel=list(_pixel(entity.pixel)),
        mask_origin=list(_pixel(entity.mask.origin)),
        mask=primitives.image_to_message(entity.mask.inside * np.uint8(255), "mono8"),
        picture=primitives.image_to_message(entity.picture, "rgba8"),
    )


def entity_from_message(message: msg.Entity) -> Entity:
    entity_to_base = primitives.pose_from_message(message.pose)
    return Entity(
        id=message.id,
        center_m=entity_to_base[:3, 3],
        rotation=entity_to_base[:3, :3],
        size_m=_vector_from_message(message.size),
        footprint_m=_rows_from_message(message.footprint, 2),
        points_m=_rows_from_message(message.points, 3),
        collision_solids=_solids_from_message(message.collision_solids),
        is_hollow=enum_from_message(EntityKind, message.kind) is EntityKind.CONTAINER,
        view=message.view or MAIN_CAMERA,
        pixel=_pixel(message.pixel),
        mask=Mask(_pixel(message.mask_origin), primitives.image_from_message(message.mask) > 0),
        picture=primitives.image_from_message(message.picture),
        surface=message.surface or TABLE,
        support_id=message.support_id,
        visible_fraction=message.visible_fraction,
    )


def _view_fields(view: CameraView, with_image: bool) -> dict[str, Any]:
    """The fields that the ``Scene`` and ``CameraView`` messages share."""
    values = {
        "camera_info": primitives.intrinsics_to_message(view.camera.intrinsics),
        "camera_pose": primitives.pose_to_message(view.camera.optical_to_base),
    }
    if with_image and view.image is not None:
        values["image"] = primitives.image_to_message(view.image, "rgb8")
    return values


def _view_from_message(name: str, message: msg.Scene | msg.CameraView) -> CameraView:
    return CameraView(
        name=name,
        camera=Camera(
            primitives.intrinsics_from_message(message.camera_info),
            primitives.pose_from_message(message.camera_pose),
        ),
        image=primitives.image_from_message(message.image) if message.image.height else None,
    )


def scene_to_message(scene: Scene, *, with_image: bool = True) -> msg.Scene:
    main_view, *other_views = scene.views
    message = msg.Scene(
        camera_name=main_view.name,
        **_view_fields(main_view, with_image),
        other_views=[
            msg.CameraView(name=view.name, **_view_fields(view, with_image)) for view in other_views
        ],
        table_z=float(scene.table_z_m),
        surfaces=[
            msg.SupportSurface(
                name=surface.name,
                z=float(surface.z_m),
                outline=primitives.floats_to_message(surface.outline_m),
                solids=_solids_to_message(surface.solids),
            )
            for surface in scene.surfaces
        ],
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
    return message


def scene_from_message(message: msg.Scene) -> Scene:
    surfaces = tuple(
        SupportSurface(
            name=each.name,
            z_m=each.z,
            outline_m=_rows_from_message(each.outline, 2),
            solids=_solids_from_message(each.solids),
        )
        for each in message.surfaces
    )
    return Scene(
        stamp_s=primitives.seconds_of(message.header.stamp),
        frame_id=message.header.frame_id,
        views=(
            _view_from_message(message.camera_name or MAIN_CAMERA, message),
            *(_view_from_message(view.name, view) for view in message.other_views),
        ),
        surfaces=surfaces or (SupportSurface(z_m=message.table_z),),
        entities=tuple(entity_from_message(each) for each in message.entities),
        warnings=tuple(message.warnings),
        recognitions={each.thing: tuple(each.entity_ids) for each in message.recognitions},
        rules_digest=message.rules_digest,
    )


def body_features_to_message(features: BodyFeatures) -> msg.BodyFeatures:
    return msg.BodyFeatures(
        name=features.name,
        capabilities=sorted(each.value for each in features.capabilities),
        joint_names=list(features.joint_names),
        cameras=list(features.cameras),
        simulated=features.simulated,
    )


def body_features_from_message(message: msg.BodyFeatures) -> BodyFeatures:
    return BodyFeatures(
        name=message.name,
        capabilities=frozenset(enum_from_message(Capability, one) for one in message.capabilities),
        joint_names=tuple(message.joint_names),
        cameras=tuple(message.cameras),
        simulated=message.simulated,
    )


def _points_to_message(points_m: Outline) -> list[float]:
    return [float(value) for point_m in points_m for value in point_m]


def _points_from_message(values: Any) -> Outline:
    if len(values) % 2:
        raise InputError("Each point of a step's place needs an x and a y.")
    return tuple(zip(values[::2], values[1::2], strict=True))


def step_to_message(step: Step) -> msg.Step:
    area = step.area or Area(outlines_m=())
    return msg.Step(
        task=step.task.value,
        relation=step.relation.value if step.relation else "",
        object_px=list(_pixel(step.object_px)),
        target_px=list(_pixel(step.target_px)) if step.target_px else [],
        spot=[float(each) for each in step.spot_m or ()],
        area=[msg.Outline(corners=_points_to_message(each)) for each in area.outlines_m],
        preferred=_points_to_message(area.preferred_m),
        avoid=[msg.Outline(corners=_points_to_message(each)) for each in step.avoid_m],
        gap=[] if step.gap_m is None else [float(step.gap_m)],
        turn=[] if step.turn_rad is None else [float(step.turn_rad)],
        protected_ids=[int(each) for each in step.protected_ids],
        **_field_values(step, _STEP_FIELDS),
    )


def step_from_message(message: msg.Step) -> Step:
    area = Area(
        outlines_m=tuple(_points_from_message(each.corners) for each in message.area),
        preferred_m=_points_from_message(message.preferred),
    )
    return Step(
        task=enum_from_message(Task, message.task),
        relation=enum_from_message(Relation, message.relation) if message.relation else None,
        object_px=_pixel(message.object_px),
        target_px=_pixel(message.target_px) if len(message.target_px) else None,
        spot_m=(message.spot[0], message.spot[1]) if len(message.spot) == 2 else None,
        area=area if area.outlines_m else None,
        avoid_m=tuple(_points_from_message(each.corners) for each in message.avoid),
        gap_m=next(iter(message.gap), None),
        turn_rad=next(iter(message.turn), None),
        protected_ids=tuple(message.protected_ids),
        **_field_values(message, _STEP_FIELDS),
    )


def arm_state_to_message(state: ArmState) -> msg.ArmState:
    """The caller fills in the header."""
    return msg.ArmState(
        gripper_width=float(state.gripper_width_m),
        tool_pose=primitives.pose_to_message(state.tool_to_base),
        body=primitives.floats_to_message(state.body_spheres_m),
        **_field_values(state, _ARM_STATE_FIELDS),
    )


def arm_state_from_message(message: msg.ArmState) -> ArmState:
    return ArmState(
        gripper_width_m=message.gripper_width,
        tool_to_base=primitives.pose_from_message(message.tool_pose),
        body_spheres_m=_rows_from_message(message.body, 4),
        **_field_values(message, _ARM_STATE_FIELDS),
    )


def result_to_message(result: InstructionResult) -> ExecuteInstruction.Result:
    return ExecuteInstruction.Result(
        outcome=result.outcome.value,
        code=int(result.code),
        code_name=result.code.name,
        steps=[step_to_message(step) for step in result.steps],
        timings=msg.Timings(**_field_values(result.timings, _TIMINGS_FIELDS)),
        moved=list(result.moved),
        touched=list(result.touched),
        **_field_values(result, _RESULT_FIELDS),
    )


def result_from_message(message: ExecuteInstruction.Result) -> InstructionResult:
    return InstructionResult(
        outcome=Outcome(message.outcome),
        code=known_code(message.code),
        steps=tuple(step_from_message(step) for step in message.steps),
        timings=Timings(**_field_values(message.timings, _TIMINGS_FIELDS)),
        moved=tuple(message.moved),
        touched=tuple(message.touched),
        **_field_values(message, _RESULT_FIELDS),
    )
