"""The types that describe objects and tool poses in skills' arguments and outputs."""

import warnings
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, StrictInt
from scipy.spatial.transform import Rotation

from edge_vla_agent.skills.context import SkillContext
from edge_vla_agent.skills.spec import Arguments
from edge_vla_agent.wording import quoted
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.transforms import Transform, transform_from_rpy
from edge_vla_common.types.plan import MAX_INSTRUCTION_CHARACTERS, check_instruction
from edge_vla_common.types.queries import Answer
from edge_vla_common.types.scene import NO_ENTITY, TABLE, Entity, EntityKind, Scene

_MAX_LISTED = 8


def _check_words(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    try:
        check_instruction(text)
    except InputError as error:
        raise ValueError("it holds bytes that are not text") from error
    return text


Words: TypeAlias = Annotated[
    str, Field(min_length=1, max_length=MAX_INSTRUCTION_CHARACTERS), AfterValidator(_check_words)
]
"""A user's text, validated so that it can be passed to a model."""
ThingName: TypeAlias = StrictInt | Words
"""An entity's id, or a description that fits exactly one."""
Vector: TypeAlias = tuple[float, float, float]


class ToolPose(Arguments):
    """Where the fingertips are, in the base frame."""

    position_m: Vector = Field(description="x, y and z. The table top is near z = 0.")
    rpy_deg: Vector = Field(
        default=(180.0, 0.0, 0.0),
        description="Roll, pitch and yaw about fixed axes. [180, 0, yaw] points straight down.",
    )

    @classmethod
    def of(cls, tool_to_base: Transform) -> "ToolPose":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # SciPy warns of gimbal lock, but the pose is valid.
            rpy_deg = Rotation.from_matrix(np.array(tool_to_base[:3, :3])).as_euler("xyz", True)
        return cls(position_m=rounded(tool_to_base[:3, 3]), rpy_deg=rounded(rpy_deg, 2))

    @property
    def tool_to_base(self) -> Transform:
        return transform_from_rpy(self.position_m, np.radians(self.rpy_deg))


class Thing(BaseModel):
    """One thing on the table. Metres, in the base frame."""

    id: int = Field(description="Stable when the thing moves. Other skills accept it.")
    label: str = Field(description="The model's name for it.")
    colour: str
    kind: EntityKind = Field(description="A card is flat and cannot be lifted.")
    position_m: Vector = Field(description="Its centre, in the base frame.")
    size_m: Vector
    yaw_deg: float
    pixel: tuple[int, int]
    rests_on: int | None = Field(description="The id of what it lies on or in; null for a surface.")
    surface: str = Field(default=TABLE, description="The table, shelf or tote that it is on.")
    in_view: bool = Field(description="False if it is covered, or in the hand.")


def things_of(answer: Answer, scene: Scene) -> list[Thing]:
    """The entities that a model's answer names, in the form for a skill's output."""
    return [
        Thing(
            id=entity.id,
            label=entity_label.label,
            colour=entity_label.colour,
            kind=entity.kind,
            position_m=rounded(entity.center_m),
            size_m=rounded(entity.size_m),
            yaw_deg=round(float(np.degrees(entity.yaw_rad)), 1),
            pixel=(int(entity.pixel[0]), int(entity.pixel[1])),
            rests_on=None if entity.support_id == NO_ENTITY else entity.support_id,
            surface=entity.surface,
            in_view=entity.visible_fraction > 0,
        )
        for entity_label in answer.entity_labels
        if (entity := scene.find(entity_label.entity_id))
    ]


def rounded(values: np.typing.ArrayLike, digits: int = 4) -> Vector:
    """Round a 3-vector for output. Adding 0.0 turns -0.0 into 0.0."""
    x, y, z = (np.round(np.asarray(values, dtype=float), digits) + 0.0).tolist()
    return x, y, z


def wording_of(name: int | str) -> str:
    """A `ThingName` as text for a message."""
    return name if isinstance(name, str) else f"thing {name}"


def resolve_entity(context: SkillContext, name: int | str, scene: Scene) -> Entity:
    """The one entity that an id or description means. Raises ``NOT_FOUND`` or ``AMBIGUOUS``."""
    if isinstance(name, int):
        if entity := scene.find(name):
            return entity
        raise EdgeVlaError(
            ErrorCode.NOT_FOUND,
            f"No thing on the table has the id {name}. describe_scene gives the ids. To name a "
            f'printed number, pass it as text: "{name}".',
        )
    answer = context.models.find(name, scene, context.cancel)
    found = things_of(answer, scene)
    if not found:
        raise EdgeVlaError(ErrorCode.NOT_FOUND, answer.text or f"I cannot see {quoted(name)}.")
    if len(found) > 1:
        options = "; ".join(
            f"id {each.id}, {each.label} at pixel {list(each.pixel)}"
            for each in found[:_MAX_LISTED]
        )
        raise EdgeVlaError(
            ErrorCode.AMBIGUOUS,
            f"{len(found)} things fit {quoted(name)}: {options}. Give an id, or say more.",
        )
    return scene.entity(found[0].id)
