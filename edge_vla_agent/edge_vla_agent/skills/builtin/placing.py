"""The skill `place`: at a target, between two, at a position or by an offset, with any heading."""

from dataclasses import replace
from math import pi, radians, remainder
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field, model_validator
from shapely.geometry import Point

from edge_vla_agent.skills import Arguments, Effect, SkillContext, skill
from edge_vla_agent.skills.builtin.handling import (
    ARM_AND_GRIPPER,
    THING_DESCRIPTION,
    Work,
    execute_step,
    step_on,
)
from edge_vla_agent.skills.things import ThingName, resolve_entity, wording_of
from edge_vla_agent.wording import quoted
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.scene_analysis import areas, surfaces
from edge_vla_common.scene_analysis.turning import has_heading
from edge_vla_common.types.plan import BESIDE_RELATIONS, Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene

_Metres: TypeAlias = Annotated[
    float, Field(ge=-areas.MAX_DISTANCE_M, le=areas.MAX_DISTANCE_M, strict=True)
]
_Degrees: TypeAlias = Annotated[float, Field(ge=-360, le=360, strict=True)]
_HEIGHT_SLACK_M = 0.02  # A position's z may be this far below or above the thing, once it is down.
_SQUARE_M = 0.004  # If a thing's sides differ by less than this, either counts as the longer one.
_ALIGNED_RAD = radians(2)


class PlaceArguments(Arguments):
    target: ThingName | None = Field(
        default=None, description=f"{THING_DESCRIPTION} For on and in, also a surface's name."
    )
    relation: Literal[
        "on", "in", "near", "left_of", "right_of", "in_front_of", "behind", "between"
    ] = Field(
        default="on",
        description="To the target. Sides are as in the camera's image, whose bottom is the front.",
    )
    thing: ThingName | None = Field(
        default=None, description="What to move, by id or description. Null for what is held."
    )
    second_target: ThingName | None = Field(default=None, description="The other one for between.")
    gap_m: Annotated[_Metres, Field(ge=0)] | None = Field(
        default=None, description="The gap to leave beside the target, in metres."
    )
    position_m: Annotated[list[_Metres], Field(min_length=2, max_length=3)] | None = Field(
        default=None,
        description="Instead of a target: x and y of the thing's centre, in metres in the base "
        "frame. Add z to put it on top of an object there.",
    )
    offset_m: tuple[_Metres, _Metres] | None = Field(
        default=None,
        description="Instead of a target: how far to move it along the base's x and y, in metres.",
    )
    yaw_deg: _Degrees | None = Field(
        default=None,
        description="The final heading of the thing's longer side, in degrees counter-clockwise "
        "from the base's x axis, seen from above.",
    )
    turn_deg: _Degrees | None = Field(
        default=None,
        description="Instead of yaw_deg: how far to turn it, counter-clockwise from above. With "
        "only one of these two, the thing is turned where it stands.",
    )

    push: bool = Field(
        default=False,
        description="Push the thing along its surface, and never lift it. It takes no heading.",
    )

    @model_validator(mode="after")
    def _check_combination(self) -> "PlaceArguments":
        places = [each is not None for each in (self.target, self.position_m, self.offset_m)]
        headings = [each is not None for each in (self.yaw_deg, self.turn_deg)]
        if sum(places) > 1 or not any(places + headings):
            raise ValueError("give one of target, position_m and offset_m, or only a heading")
        if all(headings):
            raise ValueError("give yaw_deg or turn_deg, but not both")
        if self.push and any(headings):
            raise ValueError("a push cannot give a thing a heading")
        if self.target is None and self.relation != "on":
            raise ValueError(f"the relation {self.relation} needs a target")
        if (self.relation == "between") != (self.second_target is not None):
            raise ValueError("the relation between and second_target go together")
        if self.gap_m is not None and Relation(self.relation) not in BESIDE_RELATIONS:
            raise ValueError(f"gap_m needs one of {', '.join(r.value for r in BESIDE_RELATIONS)}")
        if self.offset_m is not None and np.hypot(*self.offset_m) < areas.MIN_MOVE_M:
            raise ValueError(f"offset_m must be at least {areas.MIN_MOVE_M} m long")
        return self

    @property
    def place_name(self) -> str:
        """The words for the place, without the heading."""
        if self.position_m:
            return f"at ({', '.join(f'{each:g}' for each in self.position_m)}) m"
        if self.offset_m:
            return f"({self.offset_m[0]:g}, {self.offset_m[1]:g}) m from where it stood"
        if self.target is None:
            return "where it stood"
        relation = self.relation.replace("_", " ")
        if self.gap_m is not None:
            relation = f"{areas.in_cm(self.gap_m)} {relation.replace('near', 'from')}"
        targets = (each for each in (self.target, self.second_target) if each is not None)
        return f"{relation} {' and '.join(quoted(wording_of(each)) for each in targets)}"


@skill(
    Effect.MOVES,
    requires=ARM_AND_GRIPPER,
    example={"target": "the bin", "relation": "in"},
    has_dry_run=True,
)
def place(context: SkillContext, arguments: PlaceArguments) -> Work:
    """Set the held thing down at a target or a position, or fetch a named thing and do so.

    It can also turn the thing, or push it instead of lifting it. The arm then goes home.
    """

    def choose(scene: Scene) -> Step:
        thing_name = _held_id(context) if arguments.thing is None else arguments.thing
        thing = resolve_entity(context, thing_name, scene)
        step = replace(step_on(thing, Task.PLACE, thing_name), turn_rad=_turn_rad(arguments, thing))
        step = replace(step, push=arguments.push)
        if arguments.target is not None:
            return _to_target(step, context, arguments, scene)
        step = replace(step, place_name=arguments.place_name)
        if arguments.position_m:
            return _to_position(step, arguments.position_m, scene)
        offset_m = arguments.offset_m or (0.0, 0.0)
        goal_m = thing.center_m[:2] + offset_m
        return replace(
            step,
            relation=Relation.DIRECTION if arguments.offset_m else Relation.IN_PLACE,
            area=areas.area_of(areas.around(goal_m, np.hypot(*offset_m) or np.inf), [goal_m]),
        )

    name = "what I hold" if arguments.thing is None else wording_of(arguments.thing)
    heading = "" if arguments.yaw_deg is None else f", at a yaw of {arguments.yaw_deg:g} degrees"
    heading += "" if arguments.turn_deg is None else f", turned {arguments.turn_deg:g} degrees"
    where = arguments.place_name.replace('"', "")
    verb = "push" if arguments.push else "put"
    return execute_step(context, f"{verb} {name} {where}{heading}", choose)


def _turn_rad(arguments: PlaceArguments, thing: Entity) -> float | None:
    if arguments.turn_deg is not None:
        return radians(remainder(arguments.turn_deg, 360))
    if arguments.yaw_deg is None or not has_heading(thing):  # A round thing has every heading.
        return None
    length_m, width_m = thing.size_m[:2]
    long_side_rad = thing.yaw_rad + (pi / 2 if width_m > length_m else 0.0)
    period_rad = pi / 2 if abs(length_m - width_m) < _SQUARE_M else pi
    turn_rad = remainder(radians(arguments.yaw_deg) - long_side_rad, period_rad)
    return turn_rad if abs(turn_rad) > _ALIGNED_RAD else 0.0


def _to_target(step: Step, context: SkillContext, arguments: PlaceArguments, scene: Scene) -> Step:
    names = [each for each in (arguments.target, arguments.second_target) if each is not None]
    words = wording_of(names[0])
    if arguments.relation in ("on", "in") and (found := surfaces.surfaces_called(words, scene)):
        return surfaces.onto(step, surfaces.only_place(found, words), scene)
    target, *others = targets = [resolve_entity(context, each, scene) for each in names]
    if any(each.id == step.object_id for each in targets):
        raise InputError("The thing and the target are the same.")
    if target in others:
        raise InputError("The two targets are the same.")
    relation, target_name = Relation(arguments.relation), words
    if relation is Relation.IN and not target.is_hollow:
        raise EdgeVlaError(ErrorCode.UNSUPPORTED, f'"{target_name}" is not a container. Use "on".')
    step = replace(_aimed_at(step, relation, target, target_name), gap_m=arguments.gap_m)
    if others:
        strip, middle_m = areas.between(target, others[0])
        if not (shape := strip - target.outline - others[0].outline):
            raise EdgeVlaError(ErrorCode.NO_ROOM, f"There is no room {arguments.place_name}.")
        area = areas.area_of(shape, [middle_m], target.center_m[:2])
        step = replace(step, area=area, second_target_id=others[0].id)
    is_plain = arguments.gap_m is None and not others
    return step if is_plain else replace(step, place_name=arguments.place_name)


def _to_position(step: Step, position_m: list[float], scene: Scene) -> Step:
    """The step to a position on the surface, in a container there or, given z, on an object."""
    thing, goal_m, heights_m = (
        scene.entity(step.object_id),
        np.array(position_m[:2]),
        position_m[2:],
    )
    highest_z_m = heights_m[0] + _HEIGHT_SLACK_M if heights_m else np.inf
    surface = scene.surface_below(np.array([*goal_m, highest_z_m]))
    below = [
        each
        for each in scene.entities
        if each is not thing
        and scene.surface_of(each) is surface
        and (each.is_hollow or (each.is_solid and heights_m))
        and each.outline.contains(Point(goal_m))
    ]
    support = max(below, key=lambda each: each.bottom_z_m, default=None)
    floor_z_m = surface.z_m
    if support:
        floor_z_m = support.bottom_z_m if support.is_hollow else support.top_z_m
    for z_m in heights_m:
        if not -_HEIGHT_SLACK_M <= z_m - floor_z_m <= thing.height_m + _HEIGHT_SLACK_M:
            raise InputError(
                f"{quoted(step.object_name)} cannot rest at z = {z_m:g} m: what is at that x and y "
                f"would carry its centre at z = {floor_z_m + thing.height_m / 2:.3f} m."
            )
    if support is None:
        area = areas.area_of(areas.around(goal_m), [goal_m])
        return replace(step, relation=Relation.AT, area=area, surface=surface.name)
    area = areas.area_of(areas.around(goal_m), [goal_m], support.center_m[:2])
    return replace(_aimed_at(step, Relation.ON, support, wording_of(support.id)), area=area)


def _aimed_at(step: Step, relation: Relation, target: Entity, name: str) -> Step:
    return replace(
        step,
        relation=Relation.IN if target.is_hollow and relation is Relation.ON else relation,
        target_id=target.id,
        target_px=target.pixel,
        target_name=name,
    )


def _held_id(context: SkillContext) -> int:
    arm = context.robot.arm_state()
    if not arm.holding:
        raise EdgeVlaError(
            ErrorCode.HAND_EMPTY, "The hand holds nothing. Pick first, or name the thing to move."
        )
    if not arm.held_id:
        raise EdgeVlaError(
            ErrorCode.HAND_FULL, "The hand holds something that it did not pick. Use put_down."
        )
    return arm.held_id
