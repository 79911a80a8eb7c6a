"""Checks the skill calls that the chat's language model proposes, before the arm moves."""

import ast
import math
import re
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from jsonschema import Draft202012Validator

from edge_vla_agent.skills import CallResult, Effect
from edge_vla_agent.skills.registry import unknown_skill
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.interpreters.request_kind import describes_one_object, read_request
from edge_vla_skills.programs.checking import check_program, name_arguments, skills_used
from edge_vla_tools.chat.proposal import PlannedCall
from edge_vla_tools.chat.situation import Situation
from edge_vla_tools.chat.turn import Skills

Move = tuple[int, str, int | None]
"""An object's id, the action on it ("pick", "point" or a relation), and its target's id."""

_MANIPULATION_SKILLS = ("pick", "place", "point")
_INSTRUCTION_SKILLS = ("execute_instruction", "put_back")
_ARM_ONLY_SKILLS = ("home", "move_to_pose", "move_to_place")
_SCENE_RESET_SKILLS = ("load_scene", "reset_scene")
# A dry run starts from the present state, so these errors may vanish once earlier calls run.
_STATE_DEPENDENT_CODES = (
    ErrorCode.NO_ROOM,
    ErrorCode.NO_PATH,
    ErrorCode.HAND_EMPTY,
    ErrorCode.HAND_FULL,
)
# Errors that another plan could avoid. They go back to the language model. Others end the turn.
_CORRECTABLE_CODES = (
    *_STATE_DEPENDENT_CODES,
    *(ErrorCode.INVALID_INPUT, ErrorCode.NOT_UNDERSTOOD, ErrorCode.AMBIGUOUS, ErrorCode.NOT_FOUND),
    *(ErrorCode.UNSUPPORTED, ErrorCode.PROHIBITED, ErrorCode.PROGRAM_FAILED),
    *(ErrorCode.OUT_OF_REACH, ErrorCode.NOT_GRASPABLE, ErrorCode.GUARD_REJECTED),
)
_BLOCKING_DISTANCE_M = 0.15  # An object closer than this may be what blocks a grasp.
_MAX_PROBLEMS = 6
RUN_PROGRAM = "run_program"


class _PlanError(Exception):
    """A mistake in the plan that the language model could correct."""


def check_schemas(calls: Sequence[PlannedCall], skills: Skills) -> list[str]:
    """Find unknown skills, bad arguments and invalid programs, without calling the nodes."""
    return [
        f"Call {number}: {problem}"
        for number, call in enumerate(calls, 1)
        for problem in _schema_problems(call, skills)
    ][:_MAX_PROBLEMS]


def _schema_problems(call: PlannedCall, skills: Skills) -> Iterator[str]:
    if call.skill not in skills:
        yield unknown_skill(call.skill, skills).message
        return
    errors = list(Draft202012Validator(skills[call.skill].input_schema).iter_errors(call.arguments))
    for error in errors:
        where = ".".join(map(str, error.absolute_path)) or "arguments"
        yield f"Bad {where} for {call.skill}: {error.message:.200}."
    if call.skill == RUN_PROGRAM and not errors:
        yield from _program_problems(call, skills)


def moves_of(result: CallResult) -> set[Move]:
    """The moves that an instruction's dry run planned, except those that clear an obstacle."""
    steps = result.output.get("steps", ())
    moves = {_move(s["object_id"], s["relation"] or s["task"], s["target_id"]) for s in steps}
    return {move for move in moves if move[1] != "aside"}


def _relation_of(place: PlannedCall) -> str:
    """The relation of the step that a call of ``place`` makes."""
    if place.arguments.get("target") is not None:
        return str(place.arguments.get("relation", "on"))
    if place.arguments.get("position_m"):
        return "at"
    return "direction" if place.arguments.get("offset_m") else "in_place"


def _move(thing_id: int, action: str, target_id: int | None) -> Move:
    """Normalise a move for comparison, in which "in" and "on" count as the same."""
    return thing_id, "on" if action == "in" else action.lower(), target_id


class Critic:
    """Dry-runs one plan call by call, tracking the gripper and the objects that will have moved."""

    def __init__(self, situation: Situation) -> None:
        # The calls to run. Those after the first move name objects by id, not by description.
        self.calls: list[PlannedCall] = []
        # What the plan does to objects, or None if that is known only once a program has run.
        self.moves: set[Move] | None = set()
        self._situation, self._turn, self._skills = situation, situation.turn, situation.skills
        self._conversation_id = uuid.uuid4().hex
        # The predicted state after the calls that have been checked so far.
        self._held_id = situation.held_id
        self._knows_gripper = self._knows_scene = True  # False after a call with unknown effects.
        self._has_picked = False  # Whether the plan itself picked up the held object.
        self._has_moved = False
        self._moved_ids: set[int] = set()
        self._supports: dict[int, int | None] = {}  # What each moved object was put on, by id.
        self._stored_names: list[Any] = []  # The places and programs that the plan stores.
        self._scene_reset_by = ""  # The skill that has replaced the scene, if any.

    def review(self, calls: Sequence[PlannedCall]) -> list[str]:
        """Return a plan's problems. Raise if no plan could work, as when a rule forbids it."""
        if problems := check_schemas(calls, self._skills):
            return problems
        for number, call in enumerate(calls, 1):
            try:
                self.calls.append(self._check(call))
            except _PlanError as error:  # The later calls depend on this one.
                return [f"Call {number}, {call.skill}: {error}"]
        return []

    def _check(self, call: PlannedCall) -> PlannedCall:
        """Check one call, update the predicted state, and return the call as it should run."""
        effect = self._skills[call.skill].effect
        if effect is Effect.STORES:
            self._dry_run(call)
            self._stored_names.append(call.arguments.get("name"))
        if effect is not Effect.MOVES:
            return call
        if self._scene_reset_by:
            raise _PlanError(
                f"No move after {self._scene_reset_by} can be checked. End the plan there."
            )
        if call.skill == RUN_PROGRAM:
            for each in _static_calls(call, self._skills):
                if each:
                    self._check(each)
                else:
                    self._mark_state_unknown()
                    self.moves = None
            return call
        if call.skill in _MANIPULATION_SKILLS:
            call = self._check_manipulation(call)
        else:
            self._check_other(call)
        self._has_moved = True
        return call

    def _check_manipulation(self, call: PlannedCall) -> PlannedCall:
        references = {key: call.arguments.get(key) for key in ("thing", "target", "second_target")}
        ids = {key: self._resolve_id(name) for key, name in references.items() if name is not None}
        thing_id = ids.get("thing", self._held_id)
        if self._knows_gripper and thing_id is None:
            raise _PlanError('The hand will be empty. Give the "thing" to move.')
        uses_held_object = call.skill != "point" and thing_id == self._held_id
        if self._has_picked and not uses_held_object:
            held_name = self._situation.name(self._held_id or 0)
            raise _PlanError(f"The one hand will still hold {held_name}. Place that first.")
        if thing_id:
            checked = PlannedCall(call.skill, {**call.arguments, **ids, "thing": thing_id})
            self._dry_run(checked, thing_id)
            action = _relation_of(call) if call.skill == "place" else call.skill
            self._record_move(_move(thing_id, action, ids.get("target")))
        elif not self._has_moved:
            self._dry_run(call)
        self._knows_gripper, self._has_picked = True, call.skill == "pick"
        self._held_id = thing_id if self._has_picked else None
        return PlannedCall(call.skill, {**call.arguments, **ids}) if self._has_moved else call

    def _record_move(self, move: Move) -> None:
        thing_id, action, target_id = move
        if self.moves is not None:
            # A pick and its place are one move.
            self.moves.discard((thing_id, "pick", None))
            self.moves.add(move)
        if action == "point":
            return
        if thing_id in self._supports.values():
            name = self._situation.name(thing_id)
            raise _PlanError(
                f"That would undo the call that puts something on {name}. Build from the bottom up."
            )
        self._moved_ids.add(thing_id)
        self._supports[thing_id] = target_id if action == "on" else None

    def _check_other(self, call: PlannedCall) -> None:
        if call.skill == "put_down" and self._knows_gripper and self._held_id is None:
            raise _PlanError("The hand will be empty.")
        if call.skill == "open_gripper" and self._has_picked:
            held_name = self._situation.name(self._held_id or 0)
            raise _PlanError(f"That would drop {held_name}. Use place or put_down.")
        result = self._dry_run(call)
        if call.skill in ("put_down", "open_gripper"):
            self._knows_gripper, self._has_picked, self._held_id = True, False, None
        elif call.skill in _INSTRUCTION_SKILLS and result and result.output.get("steps"):
            last = result.output["steps"][-1]
            self._knows_gripper, self._has_picked = True, last["task"] == "PICK"
            self._held_id = last["object_id"] if self._has_picked else None
            self._moved_ids |= {step["object_id"] for step in result.output["steps"]}
            self._supports.clear()
            if self.moves is not None:
                self.moves |= moves_of(result)
        elif call.skill not in _ARM_ONLY_SKILLS:
            self._mark_state_unknown()
            self._scene_reset_by = call.skill if call.skill in _SCENE_RESET_SKILLS else ""

    def _mark_state_unknown(self) -> None:
        """Record that, after a call with unknown effects, any object may have moved."""
        self._knows_gripper, self._has_picked, self._has_moved = False, False, True
        self._knows_scene, self._held_id = False, None
        self._supports.clear()
        self._moved_ids |= set(self._situation.things)

    def _resolve_id(self, name: int | str) -> int:
        """Resolve an id or a description to the id of exactly one object."""
        things = self._situation.things
        if not isinstance(name, str):
            if name not in things:
                raise _PlanError(f"No thing on the table has the id {name}.")
            return int(name)
        result = self._turn.dry_run("find", {"description": name})
        self._raise_for_result(result)
        found = result.output["things"]
        if len(found) == 1:
            return int(found[0]["id"])
        # If the user gave this description, do not replan: the model would pick another object.
        description = re.sub(r"^the ", "", name.lower().strip())
        is_users_wording = re.search(
            rf"\bthe {re.escape(description)}\b", self._turn.request.lower()
        )
        if not found:
            if is_users_wording:
                raise EdgeVlaError(ErrorCode.NOT_FOUND, f"{result.message} Nothing has moved.")
            hint = "Write an id without quotes." if name.isdigit() else "Use a label, or refuse."
            raise _PlanError(f"{result.message} {hint}")
        options = "; ".join(f"{t['label']} (id {t['id']}) at pixel {t['pixel']}" for t in found)
        matches_text = f'{len(found)} things fit "{name}": {options}.'
        if is_users_wording and describes_one_object(name):
            raise EdgeVlaError(ErrorCode.AMBIGUOUS, f"{matches_text} Which one do you mean?")
        raise _PlanError(f"{matches_text} Make one call for each id that is meant, or ask.")

    def _dry_run(self, call: PlannedCall, thing_id: int = 0) -> CallResult | None:
        """Dry-run a call. Return None if it fails only in the present state, and may pass later."""
        name = call.arguments.get("name")
        if name is not None and name in self._stored_names:
            return None  # An earlier call of this plan stores it, so it does not exist yet.
        result = self._turn.dry_run(call.skill, call.arguments, self._conversation_id)
        may_resolve = self._has_moved and result.code in _STATE_DEPENDENT_CODES
        if result.code in (ErrorCode.NOT_GRASPABLE, ErrorCode.OUT_OF_REACH):
            may_resolve = self._may_be_resolved(thing_id, call.arguments.get("target"), result.code)
        # NEEDS_CONFIRMATION is no mistake: the call asks the user when it really runs.
        if not (may_resolve or result.code is ErrorCode.NEEDS_CONFIRMATION):
            self._raise_for_result(result)
        return result if result.ok else None

    def _may_be_resolved(self, thing_id: int, target_id: Any, code: ErrorCode) -> bool:
        """Whether an earlier call moves the unreachable target, or an object blocking the grasp."""
        if code is ErrorCode.OUT_OF_REACH:
            return target_id in self._moved_ids and self._knows_scene
        things = self._situation.things
        thing = things.get(thing_id)
        if thing is None or thing["kind"] == "card":
            return False
        return any(
            math.dist(things[each]["position_m"], thing["position_m"]) < _BLOCKING_DISTANCE_M
            for each in (self._moved_ids & things.keys()) - {thing_id}
        )

    def _raise_for_result(self, result: CallResult) -> None:
        if result.code in _CORRECTABLE_CODES:
            raise _PlanError(f"{result.code.name}: {result.message}")
        result.require_ok()


def effects_of(call: PlannedCall, skills: Skills) -> set[Effect]:
    """The effects of a call. A program has the effects of all skills that it names."""
    if call.skill == "execute_instruction" and read_request(call.arguments["instruction"]).lesson:
        return {Effect.STORES}
    if call.skill != RUN_PROGRAM:
        return {skills[call.skill].effect}
    used = skills_used(call.arguments["source"], skills, call.arguments.get("variables", ()))
    return {skills[name].effect for name in used}


def _program_problems(call: PlannedCall, skills: Skills) -> list[str]:
    schemas = {name: skill.input_schema for name, skill in skills.items()}
    found = check_program(call.arguments["source"], schemas, call.arguments.get("variables", ()))
    if not found and not effects_of(call, skills):
        return ["The program calls no skill, so it would do nothing."]
    return [str(problem) for problem in found]


def _static_calls(call: PlannedCall, skills: Skills) -> Iterator[PlannedCall | None]:
    """Yield a valid program's top-level calls that move or store, in order.

    Yield None for a statement whose calls or arguments are known only at run time.
    """
    for statement in ast.parse(call.arguments["source"]).body:
        named = skills_used(ast.unparse(statement), skills)
        if not any(skills[name].effect.changes_things for name in named):
            continue
        value = statement.value if isinstance(statement, ast.Expr | ast.Assign) else None
        yield _literal_call(value, skills) if isinstance(value, ast.Call) else None


def _literal_call(node: ast.Call, skills: Skills) -> PlannedCall | None:
    if not isinstance(node.func, ast.Name) or node.func.id not in skills:
        return None
    if any(each.arg is None for each in node.keywords):
        return None
    name = node.func.id
    try:
        positional = [ast.literal_eval(each) for each in node.args]
        named = {str(each.arg): ast.literal_eval(each.value) for each in node.keywords}
        return PlannedCall(name, name_arguments(name, skills[name].input_schema, positional, named))
    except (ValueError, TypeError):
        return None
