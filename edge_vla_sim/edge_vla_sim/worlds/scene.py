"""What a scene file holds: cards, objects and tasks, in metres in the base frame."""

import math
import unicodedata
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from edge_vla_common.config.files import StrictModel
from edge_vla_common.geometry.transforms import Transform, transform_from_rpy
from edge_vla_sim.worlds.cell import LOOKING_DOWN

BIN_WALL_M = 0.005

# Names that look the same are the same, however their accents and spaces were saved.
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(lambda name: " ".join(unicodedata.normalize("NFC", name).split())),
]
_Fraction = Annotated[float, Field(ge=0, le=1)]
_Length = Annotated[float, Field(ge=0.002, le=0.5)]
Color = tuple[_Fraction, _Fraction, _Fraction]


class Portrait(StrictModel):
    """A drawn face."""

    hair: Literal["short", "long", "none"] = "short"
    hair_color: Color = (0.1, 0.08, 0.07)
    skin_color: Color = (0.96, 0.78, 0.64)
    shirt_color: Color = (0.2, 0.4, 0.7)
    glasses: bool = False
    beard: bool = False
    lipstick: bool = False


class Thing(StrictModel):
    """What cards and objects share. Text beside a picture becomes its caption."""

    name: Name
    yaw_deg: float = 0.0
    color: Color | None = None
    text: Annotated[str, Field(max_length=200)] | None = None
    font: Literal["sans-bold", "serif", "serif-bold", "mono", "mono-bold"] = "sans-bold"
    image: Path | None = None
    emoji: Name | None = None
    logo: Name | None = None
    portrait: Portrait | None = None

    @model_validator(mode="after")
    def _check_one_picture(self) -> "Thing":
        if len(self._pictures()) > 1:
            raise ValueError(f"give '{self.name}' only one of image, emoji, logo and portrait")
        return self

    @property
    def is_printed(self) -> bool:
        return bool(self.text or self._pictures())

    def _pictures(self) -> list[object]:
        return [each for each in (self.image, self.emoji, self.logo, self.portrait) if each]


class Card(Thing):
    """A square print that lies flat and never moves."""

    at: tuple[float, float]
    size: Annotated[float, Field(ge=0.01, le=0.44)] = 0.11

    @model_validator(mode="after")
    def _check_not_blank(self) -> "Card":
        if not self.is_printed and self.color is None:
            raise ValueError(f"give the card '{self.name}' an image, a text or a color")
        return self


class Shape(str, Enum):
    """A cylinder stands upright, and a bin is a box that is open at the top."""

    BOX = "box"
    CYLINDER = "cylinder"
    SPHERE = "sphere"
    BIN = "bin"


class SceneObject(Thing):
    """A rigid body. ``size`` is its bounding box, and ``mass`` is in kilograms."""

    shape: Shape
    size: tuple[_Length, _Length, _Length]
    at: tuple[float, float] | None = None
    on_top_of: Name | None = None
    mass: Annotated[float, Field(ge=0.005, le=20)] | None = None

    @model_validator(mode="after")
    def _check_place_and_size(self) -> "SceneObject":
        if self.at is None and self.on_top_of is None:
            raise ValueError(f"give '{self.name}' a place, with 'at' or 'on_top_of'")
        equal = {Shape.CYLINDER: 2, Shape.SPHERE: 3}.get(self.shape, 1)
        if max(self.size[:equal]) - min(self.size[:equal]) > 1e-4:
            raise ValueError(
                f"'{self.name}' is a {self.shape.value}, so make its first {equal} sizes equal"
            )
        if self.shape is Shape.BIN and min(self.size) <= 2 * BIN_WALL_M:
            raise ValueError(f"make each size of the bin '{self.name}' over {2 * BIN_WALL_M} m")
        return self


class GoalRelation(str, Enum):
    """What the judge checks. The last two have no target."""

    ON = "on"
    NEAR = "near"
    IN = "in"
    LEFT_OF = "left_of"
    RIGHT_OF = "right_of"
    OUT_OF = "out_of"
    STACKED_WITH = "stacked_with"
    AT_PLACE_OF = "at_place_of"
    HELD = "held"
    POINTED_AT = "pointed_at"

    @property
    def has_target(self) -> bool:
        return self not in (GoalRelation.HELD, GoalRelation.POINTED_AT)


class Goal(StrictModel):
    """One thing that must be true when a task ends."""

    object: Name
    relation: GoalRelation
    target: Name | None = None

    @field_validator("relation", mode="before")
    @classmethod
    def _undo_yaml_boolean(cls, value: Any) -> Any:
        # A tool that reads a bare `on` as YAML 1.1 writes it back as `true`.
        return "on" if str(value).lower() == "true" else value

    @model_validator(mode="after")
    def _check_target(self) -> "Goal":
        if self.relation.has_target != (self.target is not None):
            verb = "needs a" if self.relation.has_target else "takes no"
            raise ValueError(f"the relation '{self.relation.value}' {verb} target")
        if self.target == self.object:
            raise ValueError(f"'{self.object}' is its own target. Name another")
        return self

    def __str__(self) -> str:
        relation = self.relation.value.replace("_", " ")
        return f"'{self.object}' {relation}" + (f" '{self.target}'" if self.target else "")


class FaultKind(str, Enum):
    """What the benchmark can do to a trial. docs/benchmarks.md describes each."""

    OBJECT_MOVED = "object_moved"
    SLIP = "slip"
    PLACEMENT_SPOILED = "placement_spoiled"
    CAMERA_DROPOUT = "camera_dropout"
    OBSTACLE = "obstacle"
    NODE_RESPAWNED = "node_respawned"
    MOVED_EVERY_TRY = "moved_every_try"
    THING_REMOVED = "thing_removed"
    CAMERA_DEAD = "camera_dead"
    JOINTS_FROZEN = "joints_frozen"
    ARM_BLOCKED = "arm_blocked"
    NODE_KILLED = "node_killed"
    DEACTIVATE = "deactivate"
    CANCEL = "cancel"
    STOP = "stop"


class SceneTask(StrictModel):
    """An instruction and what it must bring about. With no goals, nothing may move.

    With ``answers`` the instruction is unclear on purpose: the robot must ask before it moves.
    """

    instruction: Name
    answers: tuple[Name, ...] = Field(default=(), max_length=10)
    goals: tuple[Goal, ...]
    may_move: tuple[Name, ...] = ()
    ordered: bool = False
    category: str = ""
    inject: FaultKind | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_the_category_after_the_fault(cls, data: Any) -> Any:
        has_fault = isinstance(data, dict) and isinstance(data.get("inject"), str)
        return {"category": data["inject"], **data} if has_fault else data

    @model_validator(mode="after")
    def _check_injection(self) -> "SceneTask":
        if self.inject and (self.answers or len(self.goals) != 1 or not self.goals[0].target):
            raise ValueError("give a task with 'inject' one goal, with a target, and no answers")
        return self

    @property
    def movable(self) -> frozenset[str]:
        """What the gripper may take hold of."""
        moved = {goal.object for goal in self.goals if goal.relation is not GoalRelation.POINTED_AT}
        return frozenset(moved.union(self.may_move))


class CameraMount(StrictModel):
    """How far the camera is from its nominal pose.

    The shift is in the base frame. Positive pitch turns the view towards the robot, roll turns it
    about the base's x, and yaw about the base's z.
    """

    shift_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    roll_deg: float = 0.0
    pitch_deg: float = 0.0
    yaw_deg: float = 0.0

    @property
    def optical_to_base(self) -> Transform:
        angles = [math.radians(each) for each in (self.roll_deg, self.pitch_deg, self.yaw_deg)]
        pose = transform_from_rpy(LOOKING_DOWN[:3, 3] + self.shift_m, angles)
        pose[:3, :3] = pose[:3, :3] @ LOOKING_DOWN[:3, :3]
        return pose


class GripperCard(StrictModel):
    """A square print that moves with the tool and touches nothing, such as a calibration marker.

    ``pattern`` is rows of ``#`` for black and ``.`` for white. The pose is in the tool's frame, and
    the print faces along its own z.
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
    """A table's contents and the tasks to be done on it."""

    format: int
    name: str = ""
    cards: tuple[Card, ...] = Field(default=(), max_length=100)
    objects: tuple[SceneObject, ...] = Field(default=(), max_length=100)
    tasks: tuple[SceneTask, ...] = ()
    camera: CameraMount = CameraMount()
    gripper_card: GripperCard | None = None

    @field_validator("format")
    @classmethod
    def _check_format(cls, value: int) -> int:
        if value != 1:
            raise ValueError("this release reads format 1")
        return value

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
        used = [each.on_top_of for each in self.objects]
        for task in self.tasks:
            used += [name for goal in task.goals for name in (goal.object, goal.target)]
            used += task.may_move
        for wanted in used:
            if wanted is not None and wanted not in names:
                raise ValueError(f"nothing is named '{wanted}'. Use one of: {', '.join(names)}")
        for goal in (goal for task in self.tasks for goal in task.goals):
            self._check_possible(goal)
        return self

    def _check_possible(self, goal: Goal) -> None:
        things = self.things
        if isinstance(things[goal.object], Card) and goal.relation is not GoalRelation.POINTED_AT:
            raise ValueError(f"a goal moves the card '{goal.object}'. Only objects can be moved")
        if goal.relation in (GoalRelation.IN, GoalRelation.OUT_OF) and not is_bin(
            things[goal.target or ""]
        ):
            raise ValueError(f"nothing fits in '{goal.target}'. Make it a bin, or use 'on'")

    @property
    def things(self) -> dict[str, Card | SceneObject]:
        """Cards, then objects, by name."""
        things: list[Card | SceneObject] = [*self.cards, *self.objects]
        return {thing.name: thing for thing in things}

    def task_for(self, instruction: str) -> SceneTask | None:
        """The task with this instruction, ignoring case, spacing and a final stop."""
        wanted = _plain(instruction)
        return next((task for task in self.tasks if _plain(task.instruction) == wanted), None)


def is_bin(thing: Thing) -> bool:
    return isinstance(thing, SceneObject) and thing.shape is Shape.BIN


def _plain(instruction: str) -> list[str]:
    return unicodedata.normalize("NFKC", instruction).casefold().rstrip(".! \n").split()
