"""The schema of a scene file: the cards and objects on the table, and the tasks to do there.

Lengths are in metres in the robot's base frame.
"""

import math
import unicodedata
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from edge_vla_common.config.files import StrictModel
from edge_vla_common.geometry.transforms import Transform, transform_from_rpy
from edge_vla_sim.assets.art.appearance import Appearance, Name
from edge_vla_sim.worlds.cell import ROBOT_BASE_RADIUS_M, TABLE_AREA_M, View
from edge_vla_sim.worlds.tasks import Goal, GoalRelation, SceneTask

BIN_WALL_M = 0.005

_Length = Annotated[float, Field(ge=0.002, le=0.5)]


class Thing(Appearance):
    """The keys that cards and objects share."""

    yaw_deg: float = 0.0


class Card(Thing):
    """A square picture that lies flat on the table. It has no collision geometry."""

    at: tuple[float, float]
    size: Annotated[float, Field(ge=0.01, le=0.44)] = 0.11

    @model_validator(mode="after")
    def _check_not_blank(self) -> "Card":
        if not self.is_printed and self.color is None:
            raise ValueError(f"give the card '{self.name}' an image, a text or a color")
        return self


class Shape(str, Enum):
    """The primitive shapes. A cylinder stands upright, and a bin is a box with no lid."""

    BOX = "box"
    CYLINDER = "cylinder"
    SPHERE = "sphere"
    BIN = "bin"


class SceneObject(Thing):
    """A rigid body: either a primitive, with ``shape`` and ``size``, or a ``mesh`` file."""

    shape: Shape | None = None
    size: tuple[_Length, _Length, _Length] | None = None
    """The primitive's bounding box."""
    mesh: Path | None = None
    scale: Annotated[float, Field(gt=0)] = 1.0
    """Multiplies the mesh's lengths: 0.001 for a file in millimetres."""
    rpy_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Rotates the mesh about the fixed x, y and z axes, before ``yaw_deg`` is applied."""
    at: tuple[float, float] | None = None
    on_top_of: Name | None = None
    drop_from_m: Annotated[float, Field(ge=0, le=0.5)] | None = None
    """The height of its bottom at the start. It falls from there, and may tip, lean or roll."""
    mass: Annotated[float, Field(ge=0.001, le=20)] | None = None
    """In kilograms. By default it is estimated from the volume."""
    fixed: bool = False
    """Whether the object is bolted to the table."""
    z: Annotated[float, Field(ge=-0.75, le=1)] | None = None
    """The height of a fixed object's bottom: a shelf's board, or a tote below the table's top."""

    @model_validator(mode="after")
    def _check_keys(self) -> "SceneObject":
        if self.at is None and self.on_top_of is None:
            raise ValueError(f"give '{self.name}' a place, with 'at' or 'on_top_of'")
        if self.drop_from_m is not None and (self.on_top_of or self.fixed):
            raise ValueError(f"'{self.name}' is dropped, so leave out 'on_top_of' and 'fixed'")
        if self.mesh is None:
            self._check_primitive()
        elif self.shape or self.size:
            raise ValueError(f"'{self.name}' is a mesh, so leave out 'shape' and 'size'")
        elif self.is_printed:
            raise ValueError(f"'{self.name}' is a mesh, so it takes 'color' but no text or picture")
        return self

    @model_validator(mode="after")
    def _check_height(self) -> "SceneObject":
        if self.z is not None and (self.on_top_of or not self.fixed):
            raise ValueError(f"'{self.name}' has a 'z', so make it 'fixed', with no 'on_top_of'")
        return self

    def _check_primitive(self) -> None:
        if self.shape is None or self.size is None:
            raise ValueError(f"give '{self.name}' a 'shape' and a 'size', or a 'mesh'")
        if self.scale != 1 or any(self.rpy_deg):
            raise ValueError(f"'{self.name}' is not a mesh, so leave out 'scale' and 'rpy_deg'")
        equal_sides = {Shape.CYLINDER: 2, Shape.SPHERE: 3}.get(self.shape, 1)
        if max(self.size[:equal_sides]) - min(self.size[:equal_sides]) > 1e-4:
            raise ValueError(
                f"'{self.name}' is a {self.shape.value}, "
                f"so make its first {equal_sides} sizes equal"
            )
        if self.shape is Shape.BIN and min(self.size) <= 2 * BIN_WALL_M:
            raise ValueError(f"make each size of the bin '{self.name}' over {2 * BIN_WALL_M} m")


class CameraMount(StrictModel):
    """The camera's nominal pose, which the stack is told of, and an offset, which it is not.

    The shift is in the base frame. Positive pitch turns the view towards the robot, roll turns it
    about the base's x, and yaw about the base's z.
    """

    view: View = View.OVERHEAD
    shift_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    roll_deg: float = 0.0
    pitch_deg: float = 0.0
    yaw_deg: float = 0.0

    @property
    def optical_to_base(self) -> Transform:
        angles = [math.radians(each) for each in (self.roll_deg, self.pitch_deg, self.yaw_deg)]
        nominal = self.view.optical_to_base
        pose = transform_from_rpy(nominal[:3, 3] + self.shift_m, angles)
        pose[:3, :3] = pose[:3, :3] @ nominal[:3, :3]
        return pose


class GripperCard(StrictModel):
    """A square pattern attached to the gripper, such as a calibration marker. It cannot collide.

    ``pattern`` is rows of ``#`` for black and ``.`` for white. The pose is in the tool's frame, and
    the pattern faces along its own z axis.
    """

    pattern: tuple[Annotated[str, Field(pattern=r"^[#.]+$")], ...] = Field(
        min_length=1, max_length=64
    )
    size: _Length = 0.1
    at: tuple[float, float, float]
    rpy_deg: tuple[float, float, float] = (180.0, 0.0, 0.0)

    @model_validator(mode="after")
    def _check_square(self) -> "GripperCard":
        if any(len(row) != len(self.pattern) for row in self.pattern):
            raise ValueError("give the pattern as many rows as each row has cells")
        return self


class SimScene(StrictModel):
    """A whole scene file."""

    format: int
    name: str = ""
    table: tuple[float, float, float, float] = TABLE_AREA_M
    """The table top's least x and y, then its greatest."""
    surfaces: Path | None = None
    """The surfaces file that the stack is given."""
    cards: tuple[Card, ...] = Field(default=(), max_length=100)
    objects: tuple[SceneObject, ...] = Field(default=(), max_length=100)
    tasks: tuple[SceneTask, ...] = ()
    camera: CameraMount = CameraMount()
    depth_noise: bool = False
    gripper_card: GripperCard | None = None

    @field_validator("format")
    @classmethod
    def _check_format(cls, value: int) -> int:
        if value != 1:
            raise ValueError("this release reads format 1")
        return value

    @field_validator("table")
    @classmethod
    def _check_table(cls, area_m: tuple[float, ...]) -> tuple[float, ...]:
        if not (
            all(-2 <= each <= -ROBOT_BASE_RADIUS_M for each in area_m[:2])
            and all(ROBOT_BASE_RADIUS_M <= each <= 2 for each in area_m[2:])
        ):
            raise ValueError(
                "give the least x and y, then the greatest, each from "
                f"{ROBOT_BASE_RADIUS_M} to 2 m away from the robot's base"
            )
        return area_m

    @field_validator("cards", "objects", "tasks", mode="before")
    @classmethod
    def _accept_empty_key(cls, value: Any) -> Any:
        return () if value is None else value

    @model_validator(mode="after")
    def _check_names(self) -> "SimScene":
        names = [thing.name for thing in (*self.cards, *self.objects)]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two things are named '{name}'. Rename one")
        referenced_names = [each.on_top_of for each in self.objects]
        for task in self.tasks:
            referenced_names += [name for goal in task.goals for name in goal.names]
            referenced_names += task.may_move
        for referenced in referenced_names:
            if referenced is not None and referenced not in names:
                raise ValueError(f"nothing is named '{referenced}'. Use one of: {', '.join(names)}")
        for name in (name for task in self.tasks for name in sorted(task.movable)):
            thing = self.things[name]
            if isinstance(thing, SceneObject) and thing.fixed:
                raise ValueError(f"a task moves '{name}', which is fixed. Leave out 'fixed'")
        for goal in (goal for task in self.tasks for goal in task.goals):
            self._check_possible(goal)
        return self

    def _check_possible(self, goal: Goal) -> None:
        things = self.things
        for name in goal.objects:
            if isinstance(things[name], Card) and goal.relation is not GoalRelation.POINTED_AT:
                raise ValueError(f"a goal moves the card '{name}'. Only objects can be moved")
        if goal.target and goal.relation.needs_container:
            target = things[goal.target]
            # Whether a mesh is hollow is checked once its file has been read.
            if not (is_bin(target) or (isinstance(target, SceneObject) and target.mesh)):
                raise ValueError(f"nothing fits in '{goal.target}'. Make it a bin, or use 'on'")

    @property
    def things(self) -> dict[str, Card | SceneObject]:
        """Cards, then objects, by name."""
        things: list[Card | SceneObject] = [*self.cards, *self.objects]
        return {thing.name: thing for thing in things}

    def task_for(self, instruction: str) -> SceneTask | None:
        """The task with this instruction, ignoring case, spacing and a final full stop."""
        wanted = _normalized_words(instruction)
        return next(
            (task for task in self.tasks if _normalized_words(task.instruction) == wanted), None
        )


def is_bin(thing: Thing) -> bool:
    return isinstance(thing, SceneObject) and thing.shape is Shape.BIN


def _normalized_words(instruction: str) -> list[str]:
    return unicodedata.normalize("NFKC", instruction).casefold().rstrip(".! \n").split()
