"""The plan that the reasoning node makes: pick, place and point steps on entities.

The launcher imports this before anything is installed, so it may import only the standard library.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, TypeAlias

from edge_vla_common.errors import InputError

if TYPE_CHECKING:
    from edge_vla_common.geometry.transforms import Pixel

MAX_INSTRUCTION_CHARACTERS = 1000
RESUME_PREFIX = "resume:"
"""The prefix of every `Step.resume_id`. A caller's conversation id must not start with it."""


class Task(str, Enum):
    """Move the object to a target, lift and hold it, or hover over it."""

    PLACE = "PLACE"
    PICK = "PICK"
    POINT = "POINT"


class Relation(str, Enum):
    """Where the object ends up. The sides are those of the camera's image.

    ``AT_PLACE_OF`` is the step's ``spot_m``, where the target stood. ``ASIDE`` is any free part of
    the bare table, and has no target. Nor have the last four: ``REGION`` is a part of the table,
    ``DIRECTION`` an offset from the object's place, ``IN_PLACE`` that place, and ``AT`` a position.
    """

    ON = "on"
    NEAR = "near"
    IN = "in"
    LEFT_OF = "left_of"
    RIGHT_OF = "right_of"
    AT_PLACE_OF = "at_place_of"
    ASIDE = "aside"
    IN_FRONT_OF = "in_front_of"
    BEHIND = "behind"
    BETWEEN = "between"
    REGION = "region"
    DIRECTION = "direction"
    IN_PLACE = "in_place"
    AT = "at"


TARGET_RELATIONS = (Relation.ON, Relation.NEAR, Relation.IN, Relation.LEFT_OF, Relation.RIGHT_OF)
"""The relations that a model may choose when it points at an object and a target."""
BESIDE_RELATIONS = (
    Relation.NEAR, Relation.LEFT_OF, Relation.RIGHT_OF, Relation.IN_FRONT_OF, Relation.BEHIND,
)  # fmt: skip
"""The relations that put the object on the bare surface, at a gap from its target."""
AREA_RELATIONS = (
    Relation.BETWEEN, Relation.REGION, Relation.DIRECTION, Relation.IN_PLACE, Relation.AT,
)  # fmt: skip
"""The relations whose place is given by the step's ``area`` alone."""

Outline: TypeAlias = tuple[tuple[float, float], ...]
"""Points as x and y in metres, such as the corners of a simple polygon."""


@dataclass(frozen=True, kw_only=True)
class Area:
    """Where the centre of an object must end, seen from above.

    The axes are the base frame's. If the step has a target, the origin is the target's centre, so
    that the area follows a target that is moved.

    Attributes:
        outlines_m: A point is in the area if it is inside an odd number of these polygons.
        preferred_m: The object goes as near to one of these points as room and reach allow.
    """

    outlines_m: tuple[Outline, ...]
    preferred_m: Outline = ()


@dataclass(frozen=True, kw_only=True)
class Step:
    """One action on one entity. Only ``PLACE`` has a relation and a target.

    The pixels lie on the object and the target in the camera's image. The names are the user's
    words for them, for use in messages.

    Attributes:
        spot_m: x and y in the base frame: where to put the object or, with ``ASIDE``, the place to
            keep clear.
        second_target_id: The other target of ``BETWEEN``.
        area: Narrows down the relation's place. Beside a target, it also says which side is meant.
        avoid_m: Polygons in the base frame that the object's footprint must not overlap.
        gap_m: The gap to leave beside the target. With None, the object is put close to it.
        turn_rad: How far to turn the object from its heading in the scene that was planned on,
            counter-clockwise from above. With None, it may end at any heading.
        place_name: The words for the place, if the relation and the target do not say it all, such
            as "5 cm to the left" or "between the mug and the bowl".
        surface: The name of the support surface on which the object must end. If it is empty, that
            is the target's surface or, with no target, the one that the relation implies.
        push: Whether to push the object along its support instead of lifting it.
        batch: Steps with the same non-zero value move one set of objects, and may run in any order.
        resume_id: If set, the later steps are provisional. After this step, observe again and call
            ``Ground`` with this as the conversation id to get the remaining steps.
        fallback_id: If set, another thing would do. Should this step fail, ``Ground`` with this as
            the conversation id gives the steps that replace it and all later ones.
        protected_ids: The entities that the instruction forbids moving, even to uncover the object.
            If the object itself is among them, it must not be pushed unless ``push`` is set.
        note: A remark for the user.
    """

    task: Task
    object_id: int
    object_px: Pixel
    object_name: str
    relation: Relation | None = None
    target_id: int = 0  # scene.NO_ENTITY
    target_px: Pixel | None = None
    target_name: str = ""
    spot_m: tuple[float, float] | None = None
    second_target_id: int = 0
    area: Area | None = None
    avoid_m: tuple[Outline, ...] = ()
    gap_m: float | None = None
    turn_rad: float | None = None
    place_name: str = ""
    surface: str = ""
    push: bool = False
    batch: int = 0
    resume_id: str = ""
    fallback_id: str = ""
    protected_ids: tuple[int, ...] = ()
    note: str = ""

    @property
    def has_target(self) -> bool:
        """Whether the place is judged against the target's current position."""
        return self.relation in (Relation.ON, Relation.IN, Relation.BETWEEN, *BESIDE_RELATIONS)


@dataclass(frozen=True)
class Plan:
    """Steps to take in order, and the raw replies of the generative model, if one was used."""

    steps: tuple[Step, ...]
    model_replies: tuple[str, ...] = ()
    remark: str = ""  # What the result must add once the steps are done, such as what is unchecked.
    findings: tuple[str, ...] = ()  # For each phrase: each entity's scores, and what ruled it out.


def check_instruction(instruction: str) -> None:
    """Raise `InputError` for an instruction that is empty, too long, or not text."""
    if not instruction.strip():
        raise InputError(
            'The instruction is empty. Say what to move and where, as in "put the cube on the mat".'
        )
    if len(instruction) > MAX_INSTRUCTION_CHARACTERS:
        raise InputError(
            f"The instruction has {len(instruction)} characters, and the limit is "
            f"{MAX_INSTRUCTION_CHARACTERS}. Split it into several."
        )
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in instruction):
        raise InputError("The instruction holds bytes that are not text. Send it as UTF-8.")
