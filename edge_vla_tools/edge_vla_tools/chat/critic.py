"""Checks a whole plan in code, before its first move."""

import math
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator

from edge_vla_agent.skills import CallResult, Effect
from edge_vla_agent.skills.registry import unknown_skill
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.interpreters.grammar.parser import parse_answer
from edge_vla_tools.chat.programs import RUN_PROGRAM, certain_calls, program_problems
from edge_vla_tools.chat.proposal import PlannedCall
from edge_vla_tools.chat.situation import Situation
from edge_vla_tools.chat.turn import Skills, Turn

Move = tuple[int, str, int | None]
"""A thing's id, what is done with it ("pick", "point" or a relation), and its target's id."""

_HANDLING = ("pick", "place", "point")
_GOALS = ("execute_instruction", "put_back")
_KEEP_THE_TABLE = ("home", "move_to_pose", "move_to_place")
_NEW_TABLE = ("load_scene", "reset_scene")
# A dry run starts from the table as it is now, which earlier calls will have changed.
_MAY_PASS = (ErrorCode.NO_ROOM, ErrorCode.NO_PATH, ErrorCode.HAND_EMPTY, ErrorCode.HAND_FULL)
_PLANNERS_FAULTS = (
    *_MAY_PASS,
    *(ErrorCode.INVALID_INPUT, ErrorCode.NOT_UNDERSTOOD, ErrorCode.AMBIGUOUS, ErrorCode.NOT_FOUND),
    *(ErrorCode.UNSUPPORTED, ErrorCode.PROHIBITED, ErrorCode.PROGRAM_FAILED),
    *(ErrorCode.OUT_OF_REACH, ErrorCode.NOT_GRASPABLE, ErrorCode.GUARD_REJECTED),
)
_NEIGHBOUR_M = 0.15
_MAX_PROBLEMS = 6


@dataclass
class Review:
    """The critic's verdict.

    Attributes:
        calls: What to run. After the first move, descriptions are the ids that were checked.
        problems: What to hand back. The plan is sound if there are none.
        moves: What it handles, or None if it has a program of which only a run can tell.
    """

    calls: list[PlannedCall] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    moves: set[Move] | None = field(default_factory=set)


class _FlawError(Exception):
    """A mistake that the planner could mend."""


def check_forms(calls: Sequence[PlannedCall], skills: Skills) -> list[str]:
    """The problems that need no stack to find: skills, arguments and programs."""
    return [
        f"Call {number}: {problem}"
        for number, call in enumerate(calls, 1)
        for problem in _form_problems(call, skills)
    ][:_MAX_PROBLEMS]


def _form_problems(call: PlannedCall, skills: Skills) -> Iterator[str]:
    if call.skill not in skills:
        yield unknown_skill(call.skill, skills).message
        return
    errors = list(Draft202012Validator(skills[call.skill].input_schema).iter_errors(call.arguments))
    for error in errors:
        where = ".".join(map(str, error.absolute_path)) or "arguments"
        yield f"Bad {where} for {call.skill}: {error.message:.200}."
    if call.skill == RUN_PROGRAM and not errors:
        yield from program_problems(call, skills)


def moves_of(result: CallResult) -> set[Move]:
    """What a goal planned. A thing that is only set aside is no part of what was asked."""
    steps = result.output.get("steps", ())
    moves = {_move(s["object_id"], s["relation"] or s["task"], s["target_id"]) for s in steps}
    return {move for move in moves if move[1] != "aside"}


def _move(thing_id: int, how: str, target_id: int | None) -> Move:
    return thing_id, "on" if how == "in" else how.lower(), target_id


class Critic:
    """Walks through one plan, and keeps track of the hand and of what will have moved."""

    def __init__(self, turn: Turn, skills: Skills, situation: Situation) -> None:
        self._turn, self._skills, self._situation = turn, skills, situation
        self._conversation_id = uuid.uuid4().hex
        self._review = Review()
        self._held_id = situation.held_id
        self._knows_hand, self._has_picked, self._has_moved = True, False, False
        self._moved_ids: set[int] = set()
        self._supports: dict[int, int | None] = {}
        self._knows_table = True
        self._stored_names: list[Any] = []
        self._new_table = ""

    def review(self, calls: Sequence[PlannedCall]) -> Review:
        """Raise what no other plan would mend: a broken rule, a fault, the user's own mistake."""
        review = self._review
        review.problems = check_forms(calls, self._skills)
        for number, call in enumerate(() if review.problems else calls, 1):
            try:
                review.calls.append(self._check(call))
            except _FlawError as flaw:
                review.problems.append(f"Call {number}, {call.skill}: {flaw}")
                break  # What follows would be judged from a state that will never be.
        return review

    def _check(self, call: PlannedCall) -> PlannedCall:
        effect = self._skills[call.skill].effect
        if effect is Effect.STORES:
            self._dry_run(call)
            self._stored_names.append(call.arguments.get("name"))
        if effect is not Effect.MOVES:
            return call
        if self._new_table:
            raise _FlawError(f"No move after {self._new_table} can be checked. End the plan there.")
        if call.skill == RUN_PROGRAM:
            for each in certain_calls(call, self._skills):
                if each:
                    self._check(each)
                else:
                    self._lose_track()
                    self._review.moves = None
            return call
        if call.skill in _HANDLING:
            call = self._check_handling(call)
        else:
            self._check_other(call)
        self._has_moved = True
        return call

    def _check_handling(self, call: PlannedCall) -> PlannedCall:
        given = {key: call.arguments.get(key) for key in ("thing", "target")}
        ids = {key: self._identify(name) for key, name in given.items() if name is not None}
        thing_id = ids.get("thing", self._held_id)
        if self._knows_hand and thing_id is None:
            raise _FlawError('The hand will be empty. Give the "thing" to move.')
        keeps_load = call.skill != "point" and thing_id == self._held_id
        if self._has_picked and not keeps_load:
            load = self._situation.name(self._held_id or 0)
            raise _FlawError(f"The one hand will still hold {load}. Place that first.")
        if thing_id:
            checked = PlannedCall(call.skill, {**call.arguments, **ids, "thing": thing_id})
            self._dry_run(checked, thing_id)
            how = call.arguments.get("relation", "on") if call.skill == "place" else call.skill
            self._note(_move(thing_id, how, ids.get("target")))
        elif not self._has_moved:
            self._dry_run(call)
        self._knows_hand, self._has_picked = True, call.skill == "pick"
        self._held_id = thing_id if self._has_picked else None
        return PlannedCall(call.skill, {**call.arguments, **ids}) if self._has_moved else call

    def _note(self, move: Move) -> None:
        thing_id, how, target_id = move
        if self._review.moves is not None:
            self._review.moves.discard((thing_id, "pick", None))  # It is one move with its place.
            self._review.moves.add(move)
        if how == "point":
            return
        if thing_id in self._supports.values():
            name = self._situation.name(thing_id)
            raise _FlawError(
                f"That would undo the call that puts something on {name}. Build from the bottom up."
            )
        self._moved_ids.add(thing_id)
        self._supports[thing_id] = target_id if how == "on" else None

    def _check_other(self, call: PlannedCall) -> None:
        if call.skill == "put_down" and self._knows_hand and self._held_id is None:
            raise _FlawError("The hand will be empty.")
        if call.skill == "open_gripper" and self._has_picked:
            load = self._situation.name(self._held_id or 0)
            raise _FlawError(f"That would drop {load}. Use place or put_down.")
        result = self._dry_run(call)
        if call.skill in ("put_down", "open_gripper"):
            self._knows_hand, self._has_picked, self._held_id = True, False, None
        elif call.skill in _GOALS and result and result.output.get("steps"):
            last = result.output["steps"][-1]
            self._knows_hand, self._has_picked = True, last["task"] == "PICK"
            self._held_id = last["object_id"] if self._has_picked else None
            self._moved_ids |= {step["object_id"] for step in result.output["steps"]}
            self._supports.clear()
            if self._review.moves is not None:
                self._review.moves |= moves_of(result)
        elif call.skill not in _KEEP_THE_TABLE:
            self._lose_track()
            self._new_table = call.skill if call.skill in _NEW_TABLE else ""

    def _lose_track(self) -> None:
        self._knows_hand, self._has_picked, self._has_moved = False, False, True
        self._knows_table, self._held_id = False, None
        self._supports.clear()
        self._moved_ids |= set(self._situation.things)

    def _identify(self, name: int | str) -> int:
        things = self._situation.things
        if not isinstance(name, str):
            if name not in things:
                raise _FlawError(f"No thing on the table has the id {name}.")
            return int(name)
        result = self._turn.probe("find", {"description": name})
        self._judge(result)
        found = result.output["things"]
        if len(found) == 1:
            return int(found[0]["id"])
        # If the user said these words, another plan could only put another thing in their place.
        words = re.sub(r"^the ", "", name.lower().strip())
        is_users = re.search(rf"\bthe {re.escape(words)}\b", self._turn.request.lower())
        if not found:
            if is_users:
                raise EdgeVlaError(ErrorCode.NOT_FOUND, f"{result.message} Nothing has moved.")
            hint = "Write an id without quotes." if name.isdigit() else "Use a label, or refuse."
            raise _FlawError(f"{result.message} {hint}")
        options = "; ".join(f"{t['label']} (id {t['id']}) at pixel {t['pixel']}" for t in found)
        fitting = f'{len(found)} things fit "{name}": {options}.'
        if is_users and (wanted := parse_answer(name)) and not wanted.several:
            raise EdgeVlaError(ErrorCode.AMBIGUOUS, f"{fitting} Which one do you mean?")
        raise _FlawError(f"{fitting} Make one call for each id that is meant, or ask.")

    def _dry_run(self, call: PlannedCall, thing_id: int = 0) -> CallResult | None:
        name = call.arguments.get("name")
        if name is not None and name in self._stored_names:
            return None  # It does not exist yet.
        result = self._turn.probe(call.skill, call.arguments, self._conversation_id)
        may_pass = self._has_moved and result.code in _MAY_PASS
        if result.code in (ErrorCode.NOT_GRASPABLE, ErrorCode.OUT_OF_REACH):
            may_pass = self._will_differ(thing_id, call.arguments.get("target"), result.code)
        if not may_pass:
            self._judge(result)
        return result if result.ok else None

    def _will_differ(self, thing_id: int, target_id: Any, code: ErrorCode) -> bool:
        """Whether an earlier call moves the target, or something that is now in the way."""
        if code is ErrorCode.OUT_OF_REACH:
            return target_id in self._moved_ids and self._knows_table
        things = self._situation.things
        thing = things.get(thing_id)
        if thing is None or thing["kind"] == "card":
            return False
        return any(
            math.dist(things[each]["position_m"], thing["position_m"]) < _NEIGHBOUR_M
            for each in (self._moved_ids & things.keys()) - {thing_id}
        )

    def _judge(self, result: CallResult) -> None:
        if result.code in _PLANNERS_FAULTS:
            raise _FlawError(f"{result.code.name}: {result.message}")
        result.require_ok()
