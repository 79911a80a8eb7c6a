"""The format of ``record.json``. Metres in the base frame; poses are 4 x 4 matrices, row by row.

It repeats the fields of the types in `edge_vla_common`, so that these can change and old records
still load. A reader ignores keys that it does not know.
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from edge_vla_common.geometry.transforms import yaw_rotation
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import (
    CameraView,
    Entity,
    EntityKind,
    Mask,
    Picture,
    Scene,
    SupportSurface,
)

FORMAT = 1
KIND = "edge-vla goal record"

_PLAIN = BeforeValidator(lambda value: np.asarray(value).tolist())
Vector: TypeAlias = Annotated[tuple[float, float, float], _PLAIN]
Pixel: TypeAlias = Annotated[tuple[int, int], _PLAIN]
Row: TypeAlias = tuple[float, float, float, float]
Pose: TypeAlias = Annotated[tuple[Row, Row, Row, Row], _PLAIN]


class _Entry(BaseModel):
    model_config = ConfigDict(
        from_attributes=True, protected_namespaces=(), ser_json_inf_nan="constants"
    )


class IntrinsicsEntry(_Entry):
    """Of the undistorted image."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float


class CameraEntry(_Entry):
    """A `Camera`, with its pose as the table plane corrected it."""

    intrinsics: IntrinsicsEntry
    optical_to_base: Pose


class EntityEntry(_Entry):
    """An `Entity` without its mask, points and picture, which lie in a file beside the log."""

    id: int
    kind: EntityKind
    center_m: Vector
    yaw_rad: float
    size_m: Vector
    footprint_m: Annotated[list[tuple[float, float]], _PLAIN]
    pixel: Pixel
    support_id: int
    visible_fraction: float

    def to_entity(self) -> Entity:
        """With its geometry, and an empty mask, points and picture."""
        return Entity(
            id=self.id,
            is_hollow=self.kind is EntityKind.CONTAINER,
            center_m=np.array(self.center_m),
            rotation=yaw_rotation(self.yaw_rad),
            size_m=np.array(self.size_m),
            footprint_m=np.array(self.footprint_m).reshape(-1, 2),
            points_m=np.zeros((0, 3)),
            pixel=self.pixel,
            mask=Mask(self.pixel, np.zeros((0, 0), bool)),
            picture=np.zeros((0, 0, 4), np.uint8),
            support_id=self.support_id,
            visible_fraction=self.visible_fraction,
        )


class SceneEntry(_Entry):
    """A `Scene` without its image."""

    stamp_s: float
    frame_id: str
    camera: CameraEntry
    table_z_m: float
    entities: list[EntityEntry]
    warnings: list[str]

    def to_scene(self, entities: Iterable[Entity], image: Picture | None) -> Scene:
        intrinsics = Intrinsics(**dict(self.camera.intrinsics))
        return Scene(
            stamp_s=self.stamp_s,
            frame_id=self.frame_id,
            views=(
                CameraView(
                    camera=Camera(intrinsics, np.array(self.camera.optical_to_base)), image=image
                ),
            ),
            surfaces=(SupportSurface(z_m=self.table_z_m),),
            entities=tuple(entities),
            warnings=tuple(self.warnings),
        )


class ArmEntry(_Entry):
    """An `ArmState`."""

    at_home: bool
    holding: bool
    held_id: int
    gripper_width_m: float
    tool_to_base: Pose
    body_spheres_m: Annotated[list[Row], _PLAIN]


class StepEntry(_Entry):
    """A `Step`."""

    task: Task
    object_id: int
    object_px: Pixel
    object_name: str
    relation: Relation | None
    target_id: int
    target_px: Pixel | None
    target_name: str
    spot_m: tuple[float, float] | None = None
    batch: int = 0
    note: str = ""

    def to_step(self) -> Step:
        return Step(**dict(self))


class Event(_Entry):
    """One request to another node.

    Attributes:
        start_s: Since the goal began, on the wall clock.
        code: ``OK``, or the name of the error that ``message`` explains.
        arm: The arm when it ended, if control had reported it.
    """

    start_s: float
    duration_s: float = 0.0
    code: str = "OK"
    message: str = ""
    arm: ArmEntry | None = None


class Look(Event):
    """A look at the table. Looks that gave a scene are numbered from 0, and name their files."""

    event: Literal["look"] = "look"
    number: int | None = None
    scene: SceneEntry | None = None


class Grounding(Event):
    """The instruction, put to the model over the scene of the look with that number."""

    event: Literal["grounding"] = "grounding"
    look: int
    steps: list[StepEntry] = []
    model_replies: list[str] = []


class PolicyEntry(_Entry):
    """The policy that a motion followed, and how many chunks control was sent."""

    name: str
    prompt: str
    chunks: int = 0


class Motion(Event):
    """A skill, planned on the scene of the look with that number."""

    event: Literal["motion"] = "motion"
    look: int | None
    skill: str
    step: StepEntry | None = None
    planned_tool_to_base: Pose | None = None
    reached_tool_to_base: Pose | None = None
    planning_s: float = 0.0
    policy: PolicyEntry | None = None


class ResultEntry(_Entry):
    """What ``--json`` prints, less what the log has elsewhere."""

    outcome: str
    code: str
    message: str
    steps_done: int
    retries: int
    timings: dict[str, float]


class GoalLog(_Entry):
    """All that is known of one goal, apart from images and joint positions.

    Attributes:
        skill: The skill that was called, with its ``arguments``. Empty for an instruction.
        trace_id: Shared by all goals and calls of one task. Empty in the oldest records.
        parent_id: The id of the call that made this one, if any did.
        follows: The id of the goal before it in its conversation, which may have asked a question
            or said what "it" is.
        parameters: By node, then by dotted name.
    """

    kind: str = KIND
    format: int = FORMAT
    goal_id: str
    instruction: str
    skill: str = ""
    arguments: dict[str, Any] = {}
    trace_id: str = ""
    parent_id: str = ""
    dry_run: bool
    conversation_id: str
    request_key: str
    follows: str = ""
    started_at: AwareDatetime
    ended_at: AwareDatetime
    result: ResultEntry
    events: list[Annotated[Look | Grounding | Motion, Field(discriminator="event")]]
    parameters: dict[str, dict[str, Any]]

    @model_validator(mode="after")
    def _check_look_numbers(self) -> "GoalLog":
        for index, look in enumerate(looks := self.looks):
            if look.number != index:
                raise ValueError(f"look {look.number} is out of order")
        for event in self.events:
            if not isinstance(event, Look) and event.look not in (None, *range(len(looks))):
                raise ValueError(f"there is no look {event.look}")
        return self

    @property
    def looks(self) -> list[Look]:
        """Those that gave a scene, so that a look's number is its index."""
        return [each for each in self.events if isinstance(each, Look) and each.scene]

    @property
    def grounding(self) -> Grounding | None:
        """The one that decided the goal, which is the first to give steps, or else the last."""
        groundings = [each for each in self.events if isinstance(each, Grounding)]
        return next((each for each in groundings if each.steps), next(reversed(groundings), None))

    @property
    def motions(self) -> list[Motion]:
        return [each for each in self.events if isinstance(each, Motion)]
