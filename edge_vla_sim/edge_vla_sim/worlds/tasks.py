"""The schema of a scene file's tasks: an instruction, and the goals that the judge checks."""

from enum import Enum
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from edge_vla_common.config.files import StrictModel
from edge_vla_sim.assets.art.appearance import Name


class GoalRelation(str, Enum):
    """The relations that the judge can check."""

    ON = "on"
    NEAR = "near"
    IN = "in"
    LEFT_OF = "left_of"
    RIGHT_OF = "right_of"
    IN_FRONT_OF = "in_front_of"
    BEHIND = "behind"
    BETWEEN = "between"
    OUT_OF = "out_of"
    STACKED_WITH = "stacked_with"
    AT_PLACE_OF = "at_place_of"
    WITHIN = "within"
    MOVED_BY = "moved_by"
    TURNED_BY = "turned_by"
    IN_ROW = "in_row"
    HELD = "held"
    POINTED_AT = "pointed_at"

    @property
    def is_placement(self) -> bool:
        """Whether the objects end at rest, and the arm at home."""
        return self not in (GoalRelation.HELD, GoalRelation.POINTED_AT)

    @property
    def needs_container(self) -> bool:
        return self in (GoalRelation.IN, GoalRelation.OUT_OF)


# The keys that a goal needs beside its object. Any other relation needs a target.
_REQUIRED_KEYS = {
    GoalRelation.BETWEEN: ("target", "second_target"),
    GoalRelation.WITHIN: ("area",),
    GoalRelation.MOVED_BY: ("area",),
    GoalRelation.TURNED_BY: ("turn_deg",),
    GoalRelation.IN_ROW: (),
    GoalRelation.HELD: (),
    GoalRelation.POINTED_AT: (),
}


class Goal(StrictModel):
    """A relation that must hold when a task ends.

    If ``object`` is a list, the relation must hold for exactly ``count`` of the listed objects, or
    for all of them if there is no ``count``.
    """

    object: Name | tuple[Name, ...]
    relation: GoalRelation
    target: Name | None = None
    second_target: Name | None = None
    count: Annotated[int, Field(ge=0)] | None = None
    area: tuple[float, float, float, float] | None = None
    """Least x and y, then greatest x and y, in metres: of the centre, or of its displacement."""
    turn_deg: float | Annotated[tuple[float, ...], Field(min_length=1)] | None = None
    """Counter-clockwise from above. Of several angles, any one will do."""

    @property
    def objects(self) -> tuple[str, ...]:
        return (self.object,) if isinstance(self.object, str) else self.object

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.target, self.second_target)))

    @property
    def names(self) -> tuple[str, ...]:
        """Everything that the goal mentions."""
        return (*self.objects, *self.targets)

    @property
    def required_count(self) -> int:
        return len(self.objects) if self.count is None else self.count

    @field_validator("relation", mode="before")
    @classmethod
    def _undo_yaml_boolean(cls, value: Any) -> Any:
        # Accept `true` for `on`, because YAML 1.1 tools rewrite an unquoted `on` that way.
        return "on" if str(value).lower() == "true" else value

    @model_validator(mode="after")
    def _check_keys(self) -> "Goal":
        required = _REQUIRED_KEYS.get(self.relation, ("target",))
        for key in ("target", "second_target", "area", "turn_deg"):
            if (key in required) != (getattr(self, key) is not None):
                verb = (
                    "takes no"
                    if key not in required
                    else "needs an"
                    if key == "area"
                    else "needs a"
                )
                raise ValueError(f"the relation '{self.relation.value}' {verb} {key}")
        for target in self.targets:
            if self.names.count(target) > 1:
                raise ValueError(f"'{target}' is its own target. Name another")
        if self.area and not (self.area[0] < self.area[2] and self.area[1] < self.area[3]):
            raise ValueError("give 'area' as the least x and y, then the greatest x and y")
        if self.relation is GoalRelation.IN_ROW and (len(self.objects) < 2 or self.count):
            raise ValueError("give 'in_row' a list of at least two objects, and no count")
        if not self.objects or len(set(self.objects)) < len(self.objects):
            raise ValueError("list at least one object in a goal, and each only once")
        if self.required_count > len(self.objects):
            raise ValueError(f"'count' is {self.count}, so list at least that many objects")
        return self

    def __str__(self) -> str:
        names = ", ".join(f"'{name}'" for name in self.objects)
        subject = names if self.count is None else f"exactly {self.count} of {names}"
        relation = self.relation.value.replace("_", " ")
        place = " and ".join(f"'{name}'" for name in self.targets) or self.area or self.turn_deg
        return f"{subject} {relation}" + (f" {place}" if place else "")


class FaultKind(str, Enum):
    """The faults that the benchmark can inject into a trial."""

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
    PATH_ENTERED = "path_entered"
    NODE_KILLED = "node_killed"
    CONTROL_KILLED = "control_killed"
    CONTROL_FROZEN = "control_frozen"
    AGENT_KILLED = "agent_killed"
    PERCEPTION_KILLED = "perception_killed"
    REASONING_KILLED = "reasoning_killed"
    MANAGER_KILLED = "manager_killed"
    DEACTIVATE = "deactivate"
    CANCEL = "cancel"
    STOP = "stop"


class SceneTask(StrictModel):
    """An instruction and the goals by which it is judged. With no goals, nothing may move.

    A task with ``answers`` is ambiguous on purpose: the robot must ask before it moves, and is then
    given the answers in turn. Each of the ``follow_ups`` is said once the words before it are done,
    and the goals judge the whole conversation. ``may_move`` lists other objects that the robot may
    clear away.
    """

    instruction: Name
    answers: tuple[Name, ...] = Field(default=(), max_length=10)
    follow_ups: tuple[Name, ...] = Field(default=(), max_length=10)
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
        goal = self.goals[0] if len(self.goals) == 1 else None
        is_one_placement = goal and goal.target and isinstance(goal.object, str)
        if self.inject and (self.has_dialogue or not is_one_placement):
            raise ValueError(
                "give a task with 'inject' one goal, with a target and one object, and no answers "
                "or follow-ups"
            )
        return self

    @property
    def has_dialogue(self) -> bool:
        return bool(self.answers or self.follow_ups)

    @property
    def movable(self) -> frozenset[str]:
        """The names of the objects that the robot may grasp."""
        moved = (g.objects for g in self.goals if g.relation is not GoalRelation.POINTED_AT)
        return frozenset(self.may_move).union(*moved)
