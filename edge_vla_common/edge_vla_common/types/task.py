"""`TaskSpec`: what an instruction asks for, as typed data that refers to no scene.

An interpreter writes it, and the reasoning node grounds it in a scene and plans the steps. It
converts to and from JSON, and has a JSON schema, so that a language model can write one too.
"""

from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Any, ClassVar, Literal, TypeAlias

from pydantic import (
    ConfigDict,
    TypeAdapter,
    ValidationError,
)

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.problems import describe_problems
from edge_vla_common.types.description import Anchor, Description, Region, Side, Viewpoint
from edge_vla_common.types.plan import Task

Placement: TypeAlias = Literal[
    "", "to", "on", "above", "in", "near", "left_of", "right_of", "place_of", "table", "away",
    "aside", "in_front_of", "behind", "between", "region", "direction", "turn",
]  # fmt: skip
"""Where an object is to be put, or "" if it is only picked up or pointed at.

"to" is on or in the target, whichever suits it. "place_of" is where the target stood before this
instruction moved it. The rest have no target: "table" is the bare table, "away" is another part of
the table, "aside" is anywhere off the object's current support, "region" is a part of the table,
"direction" is a move from where the object stands, and "turn" leaves it there.
"""

_WITHOUT_TARGET = ("", "table", "away", "aside", "region", "direction", "turn")
_NOT_REMEMBERED = (
    "I will not remember this prohibition: say it together with each order, or add a site rule "
    "(docs/safety.md) to make it last."
)


@dataclass(frozen=True)
class Reading:
    """One way to divide a command's words into the object, a placement and a target.

    Attributes:
        object: What to move, pick up or point at.
        relation: Where to put it.
        target: What the relation refers to.
        second_target: The other target of "between". Without it, ``target`` matches both.
        place_words: The user's words for a place that has no target, such as "the bench", "the
            left corner" or "left".
        viewpoint: Whose sides the relation and the directions refer to.
        region: The part of the target for "on" and "in". For "region", and for a place beside or
            between targets, the part of the table.
        directions: Which way to move for "direction". Two make a diagonal.
        distance_m: How far to move for "direction", or the gap to leave beside a target.
        is_slight: The move is a short one, though no distance is given: "a little to the left".
        inwards: The move "away" is from the table's edge, and so towards its middle.
        turn_deg: How far to turn the object, counter-clockwise as seen from above.
        conditions: What else must hold of the place: "... and to the right of the soap".
    """

    object: Description
    relation: Placement = ""
    target: Description | None = None
    second_target: Description | None = None
    place_words: str = ""
    viewpoint: Viewpoint = "picture"
    region: Region | None = None
    directions: tuple[Side, ...] = ()
    distance_m: float | None = None
    is_slight: bool = False
    turn_deg: float | None = None
    conditions: tuple[Anchor, ...] = ()
    inwards: bool = False


@dataclass(frozen=True)
class Arrangement:
    """A goal that takes several moves, which the task planner works out.

    Attributes:
        kind: What to do with the things.
        things: What to arrange. A stack lists them from the bottom up, a row from the left.
        places: What a stack stands on, or the bins and cards to sort into.
        by: What divides the things into groups. "nothing" makes one group, and "" leaves it open.
        order: A stack's order: "size" has the largest lowest, "inverted" the smallest lowest, and
            "given" follows ``things``. With "", the planner chooses a stable one. A row's left
            end counts as its bottom.
        in_groups: Sorted things are to lie in groups on the table, even if there are bins.
        region: The part of the table for a row: "along the front edge".
    """

    kind: Literal["stack", "unstack", "sort", "swap", "row"]
    things: tuple[Description, ...]
    places: tuple[Description, ...] = ()
    by: Literal["", "colour", "kind", "shape", "nothing"] = ""
    order: Literal["", "size", "inverted", "given"] = ""
    in_groups: bool = False
    region: Region | None = None


@dataclass(frozen=True)
class Command:
    """One action of an instruction. It has either readings or an arrangement.

    Attributes:
        task: What to do. An arrangement is a ``PLACE``.
        readings: The alternatives, of which the scene must support exactly one. "Put A on B near
            C" has two, since the target may be B or C.
        arrangement: The goal, if it takes several moves.
        is_terse: The command had no known verb, so a word of a name may be an unknown one, as in
            "fling cube to K".
        unless_there: The verb was "leave", so a thing that is already in place must not be moved.
        is_joined: The command shares a clause with the previous one, so both describe the scene
            as it was before that clause.
        tops_up: The count is what the target must hold in the end, so things that are already
            there count towards it: "kit A needs two cubes".
        push: The things are to be pushed along their surface, and never lifted.
    """

    task: Task
    readings: tuple[Reading, ...] = ()
    arrangement: Arrangement | None = None
    is_terse: bool = False
    unless_there: bool = False
    is_joined: bool = False
    tops_up: bool = False
    push: bool = False

    @property
    def things(self) -> tuple[Description, ...]:
        """The objects to move, pick up or point at."""
        return self.arrangement.things if self.arrangement else (self.readings[0].object,)


@dataclass(frozen=True)
class Prohibition:
    """What must not happen while an instruction, or a follow-up to it, is carried out.

    Attributes:
        text: The user's words for it.
        action: "move" forbids lifting the things, and "touch" also forbids putting anything on or
            in them. "place" forbids only putting them at ``place``. "push" has no things,
            and forbids every push that no command asks for.
        things: Every match is protected. None means anything, or for "move" and "touch" anything
            that the commands do not name.
        place: For "place", where nothing may be put: "not in the blue bin", "away from the cup".
    """

    text: str
    action: Literal["move", "touch", "place", "push"]
    things: Description | None = None
    place: Anchor | None = None

    def __post_init__(self) -> None:
        if (self.action == "place") != (self.place is not None):
            raise ValueError("a prohibition has a place if, and only if, its action is 'place'")


@dataclass(frozen=True)
class FollowUp:
    """Words that change the conversation's last instruction, and have it carried out again.

    Attributes:
        kind: "more" repeats it with further things of the same kind: "another one". "also" repeats
            it with the ``things``: "and a cylinder too". "same" repeats it with the ``things`` as
            its object or its target, whichever they can be: "do the same for the yellow bin".
            "instead" first takes its last move back: "no, the other one", "no, the M8".
        things: The new things. "The other one" has ``is_rest``.
        count: For "more", how many. With 0, the whole instruction is repeated: "again".
        role: Set if the words say what the ``things`` replace, as "no, in the blue bin" does.
        relation: The relation to a new target, if the words give one: "no, next to the cup".
    """

    kind: Literal["more", "also", "same", "instead"]
    things: tuple[Description, ...] = ()
    count: int = 0
    role: Literal["", "object", "target"] = ""
    relation: Literal[
        "", "to", "on", "in", "near", "left_of", "right_of", "in_front_of", "behind"
    ] = ""


class Outcome(str, Enum):
    """Whether an instruction was understood, needs rewording, or will not be carried out."""

    UNDERSTOOD = "understood"
    QUESTION = "question"
    REFUSED = "refused"


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """An interpreter's reading of one instruction. An inconsistent one raises `ValueError`.

    Attributes:
        outcome: Only an instruction that is understood has commands, and can lead to motion.
        commands: The actions, in order.
        follow_up: Takes the place of the commands, if the words build on the last instruction.
        prohibitions: What must not happen meanwhile.
        remarks: The parts of the instruction that ask for nothing, such as a reason for the order.
        message: The question, or the reason for the refusal, as a sentence for the user.
        forbids: For a refusal, how much of the instruction is a prohibition. With "nothing", it
            asks for something that the robot cannot do.
        proposal: For a question, a reading that is carried out if the user answers yes. The
            message spells it out.
    """

    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid")

    outcome: Outcome = Outcome.UNDERSTOOD
    commands: tuple[Command, ...] = ()
    follow_up: FollowUp | None = None
    prohibitions: tuple[Prohibition, ...] = ()
    remarks: tuple[str, ...] = ()
    message: str = ""
    forbids: Literal["nothing", "part", "whole"] = "nothing"
    proposal: "TaskSpec | None" = None

    def __post_init__(self) -> None:
        is_understood = self.outcome is Outcome.UNDERSTOOD
        if is_understood != bool(self.commands or self.follow_up):
            raise ValueError("a task has commands if, and only if, it is understood")
        if not (is_understood or self.message):
            raise ValueError("a question or a refusal needs a message")
        if self.forbids != "nothing" and self.outcome is not Outcome.REFUSED:
            raise ValueError("a prohibition must be refused")
        if self.proposal and (self.outcome, self.proposal.outcome) != (
            Outcome.QUESTION,
            Outcome.UNDERSTOOD,
        ):
            raise ValueError("only a question has a proposal, which must be understood")
        for command in self.commands:
            _check_command(command)

    def raise_unless_understood(self) -> None:
        """Raise a question as ``NOT_UNDERSTOOD``, or a refusal with its own error code."""
        if self.outcome is Outcome.QUESTION:
            raise EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, self.message)
        if self.outcome is Outcome.REFUSED:
            code = ErrorCode.UNSUPPORTED if self.forbids == "nothing" else ErrorCode.PROHIBITED
            raise EdgeVlaError(code, self.refusal)

    @property
    def refusal(self) -> str:
        """A refusal's message. A prohibition with no order is not kept, and the user is told so."""
        return f"{self.message} {_NOT_REMEMBERED}" if self.forbids == "whole" else self.message

    def to_json(self) -> str:
        """The task as JSON, without the fields that have their default values."""
        return _adapter().dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    def from_json(text: str) -> "TaskSpec":
        """Read a task from JSON, or raise `InputError` with the first fault."""
        try:
            return _adapter().validate_json(text)
        except ValidationError as error:
            raise InputError(f"The task is not valid: {describe_problems(error)}.") from None

    @staticmethod
    def json_schema() -> dict[str, Any]:
        """The JSON schema of `to_json`. It lacks the rules that relate one field to another."""
        return _adapter().json_schema()


@cache
def _adapter() -> TypeAdapter[TaskSpec]:
    return TypeAdapter(TaskSpec)


def _check_command(command: Command) -> None:
    is_place = command.task is Task.PLACE
    if command.push and not is_place:
        raise ValueError("only a PLACE can be a push")
    if command.arrangement:
        if command.readings or not (is_place and command.arrangement.things):
            raise ValueError("an arrangement is a PLACE of some things, and has no readings")
        if command.arrangement.region and command.arrangement.kind != "row":
            raise ValueError("of the arrangements, only a row has a region")
    elif not command.readings:
        raise ValueError("a command needs a reading or an arrangement")
    for reading in command.readings:
        if is_place != bool(reading.relation):
            raise ValueError("a reading has a relation if, and only if, its task is PLACE")
        if (reading.target is None) != (reading.relation in _WITHOUT_TARGET):
            raise ValueError(f"the target does not suit the relation {reading.relation!r}")
        details = {
            "region": reading.region,
            "direction": reading.directions,
            "turn": reading.turn_deg,
        }
        if not details.get(reading.relation, True):
            raise ValueError(f"the relation {reading.relation!r} does not say where or how far")
