"""Runs a program in the sandbox, with the registered skills as its functions."""

import json
import keyword
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field, JsonValue, field_validator

from edge_vla_agent.skills import (
    Arguments,
    CallResult,
    Effect,
    Output,
    SkillContext,
    SkillError,
    SkillSpec,
)
from edge_vla_agent.skills.arguments import MAX_ARGUMENT_CHARACTERS
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.result import Outcome
from edge_vla_common.types.scene import NO_ENTITY
from edge_vla_skills.programs.budget import Budget, budget_for_program
from edge_vla_skills.programs.checking import (
    MAX_SOURCE_CHARACTERS,
    Problem,
    check_program,
    name_arguments,
    skills_used,
)
from edge_vla_skills.programs.sandbox import CallError, Sandbox, UncaughtError, to_json_value
from edge_vla_skills.programs.store import SavedProgram

# A program cannot catch these errors, or a loop could keep driving a blocked or unmonitored arm.
_UNCATCHABLE_CODES = (
    ErrorCode.CANCELLED,
    ErrorCode.STOPPED,
    ErrorCode.PROTECTIVE_STOP,
    ErrorCode.TRACKING_ERROR,
    ErrorCode.PATH_BLOCKED,
    ErrorCode.DRIVER_FAILED,
    ErrorCode.STALE_JOINT_STATES,
    ErrorCode.PROGRAM_LIMIT,
)
_MAX_SHOWN_CHARACTERS = 200
_MAX_MESSAGE_CHARACTERS = 1000


@dataclass(frozen=True, kw_only=True)
class ProgramSpec(SkillSpec):
    """The skill of a saved program."""

    program: SavedProgram


class ProgramArguments(Arguments):
    """A program, and the values that it starts with."""

    source: str = Field(max_length=MAX_SOURCE_CHARACTERS, description="The program, in Python.")
    variables: dict[str, JsonValue] = Field(
        default={}, max_length=50, description="Initial values of its variables, by name."
    )

    @field_validator("variables")
    @classmethod
    def _check_variables(cls, variables: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in variables:
            if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
                raise ValueError(f"{name!r:.60} cannot name a variable")
        to_json_value(variables, MAX_ARGUMENT_CHARACTERS)
        return variables


class CallReport(BaseModel):
    """One call that a program made."""

    line: int
    call: str = Field(description="The skill and its arguments, cut short if they are long.")
    outcome: Outcome
    code: str
    message: str


class ProgramRun(Output):
    """What a program did. A failed call returns this too."""

    result: JsonValue = Field(default=None, description="The value of its last line.")
    printed: str = ""
    calls: list[CallReport] = Field(default=[], description="Its skill calls, in order.")
    motions: int = Field(default=0, description="How many motions counted towards its limit.")


def find_problems(
    source: str, variables: Collection[str], skills: Mapping[str, SkillSpec]
) -> list[Problem]:
    """The mistakes in a program. If it has none, those in the saved programs that it calls."""
    schemas = {name: spec.described.input_schema for name, spec in skills.items()}

    def check(text: str, names: Collection[str]) -> list[Problem]:
        return check_program(text, schemas, names, lambda name, given: skills[name].parse(given))

    problems = check(source, variables)
    for name in sorted(reachable_skills(source, variables, skills, saved_programs(skills))):
        if not problems and isinstance(spec := skills[name], ProgramSpec):
            found = check(spec.program.source, spec.program.variables)
            problems = [Problem(each.line, each.message, name) for each in found]
    return problems


def require_valid(source: str, variables: Collection[str], skills: Mapping[str, SkillSpec]) -> None:
    """Raise `InputError` for a program with mistakes."""
    if problems := find_problems(source, variables, skills):
        raise InputError(f"The program has mistakes. {' '.join(map(str, problems))}")


def skills_of(context: SkillContext) -> dict[str, SkillSpec]:
    return {spec.name: spec for spec in context.registry}


def saved_programs(skills: Mapping[str, SkillSpec]) -> dict[str, SavedProgram]:
    return {name: spec.program for name, spec in skills.items() if isinstance(spec, ProgramSpec)}


def reachable_skills(
    source: str,
    variables: Collection[str],
    skills: Collection[str],
    programs: Mapping[str, SavedProgram],
) -> set[str]:
    """The skills that a program may call, itself or through saved programs."""
    reached = skills_used(source, skills, variables)
    pending = list(reached & programs.keys())
    while pending:
        program = programs[pending.pop()]
        callees = skills_used(program.source, skills, program.variables) - reached
        reached |= callees
        pending += callees & programs.keys()
    return reached


def run(context: SkillContext, source: str, variables: Mapping[str, Any]) -> ProgramRun:
    """Check and run a program. Raise `SkillError` if it fails, or ignores a failed action."""
    skills, limits = skills_of(context), context.parameters.programs
    require_valid(source, variables, skills)
    functions = skills_used(source, skills, variables)
    if context.dry_run and any(skills[name].effect is not Effect.READS for name in functions):
        # Each call depends on the effects of earlier ones, so dry-running them would show nothing.
        return ProgramRun(message="The check finds no mistake. The program was not run.")
    with budget_for_program(context) as budget:
        calls = _CallTracker(context, skills, budget)
        sandbox = Sandbox(limits, context.cancel, functions, calls.call)
        motions_before, result, error = budget.motions, None, None
        try:
            result = sandbox.run(source, variables)
            calls.require_all_done()
        except UncaughtError as uncaught:
            error = calls.errors.get(uncaught.text, uncaught)
        except EdgeVlaError as failure:
            error = failure
        output = ProgramRun(
            message=error.message if error else calls.summary(),
            result=result,
            printed=sandbox.printed,
            calls=calls.reports,
            motions=budget.motions - motions_before,
        )
    if error:
        raise SkillError(error.code, error.message, output)
    return output


@dataclass
class _CallTracker:
    """Executes a program's skill calls, and tracks their failures.

    Attributes:
        errors: The error to report if the program does not catch a failure, by exception text.
        failed_actions: Failed calls that would have changed something, until a retry succeeds.
            The key is the call as JSON, and the id of the entity held when it started.
    """

    context: SkillContext
    skills: Mapping[str, SkillSpec]
    budget: Budget
    reports: list[CallReport] = field(default_factory=list)
    errors: dict[str, EdgeVlaError] = field(default_factory=dict)
    failed_actions: dict[tuple[str, int], CallReport] = field(default_factory=dict)

    def call(self, name: str, positional: tuple[Any, ...], named: dict[str, Any], line: int) -> Any:
        spec, context, budget = self.skills[name], self.context, self.budget
        is_program = isinstance(spec, ProgramSpec)
        budget.spend_call(moves=spec.effect is Effect.MOVES and not is_program)
        held_id = self._held_id() if spec.effect is Effect.MOVES else NO_ENTITY
        try:
            given = name_arguments(name, spec.described.input_schema, positional, named)
            arguments = to_json_value(given, MAX_ARGUMENT_CHARACTERS)
            context.report(f"line {line}: {name}")
            result = context.call(name, arguments)
        except (ValueError, InputError) as error:
            arguments = None
            refusal = InputError(f"Bad arguments for {name}: {str(error).rstrip('.')}.")
            result = CallResult.of_error(name, refusal)
        self._record(spec, arguments, held_id, result, line)
        budget.raise_if_overrun()
        if result.code in _UNCATCHABLE_CODES:
            raise EdgeVlaError(result.code, result.message)
        if not result.ok:
            text = f"{result.code.name}: {result.message}"
            message = f"The program ended at {name} in line {line}. {result.message}"
            self.errors[text] = EdgeVlaError(result.code, message)
            raise CallError(text)
        if spec.effect is Effect.HALTS:
            raise EdgeVlaError(ErrorCode.STOPPED, f"The program stopped the arm in line {line}.")
        return result.output

    def require_all_done(self) -> None:
        """Raise ``PROGRAM_FAILED`` if the program caught a failed action and never redid it."""
        if self.failed_actions:
            first = next(iter(self.failed_actions.values()))
            others_note = (
                f", nor {len(self.failed_actions) - 1} more" if len(self.failed_actions) > 1 else ""
            )
            raise EdgeVlaError(
                ErrorCode.PROGRAM_FAILED,
                f"The program ran to its end, but {first.call} in line {first.line} was not "
                f"done{others_note}. {first.message}",
            )

    def summary(self) -> str:
        count = len(self.reports)
        failure_count = sum(each.code != ErrorCode.OK.name for each in self.reports)
        calls_phrase = {0: "no call", 1: "1 call"}.get(count, f"{count} calls")
        failure_note = (
            f" {failure_count} failed, and the program handled that." if failure_count else ""
        )
        return f"The program ran to its end, with {calls_phrase}.{failure_note}"

    def _held_id(self) -> int:
        try:
            arm = self.context.robot.arm_state()
        except EdgeVlaError:  # The skill call will get the same error, and report it.
            return NO_ENTITY
        return arm.held_id if arm.holding else NO_ENTITY

    def _record(
        self,
        spec: SkillSpec,
        arguments: dict[str, Any] | None,
        held_id: int,
        result: CallResult,
        line: int,
    ) -> None:
        arguments_text = ", ".join(
            f"{name}={value!r:.{_MAX_SHOWN_CHARACTERS}}"
            for name, value in (arguments or {}).items()
        )
        if arguments is None:
            arguments_text = "..."
        report = CallReport(
            line=line,
            call=f"{spec.name}({arguments_text:.{_MAX_MESSAGE_CHARACTERS}})",
            outcome=result.outcome,
            code=result.code.name,
            message=result.message[:_MAX_MESSAGE_CHARACTERS],
        )
        self.reports.append(report)
        if spec.effect.changes_things:
            key = json.dumps([spec.name, arguments], sort_keys=True)
            if not result.ok:
                self.failed_actions.setdefault((key, held_id), report)
                return
            # With another thing in the hand, `place("the bin")` is a different action.
            for call, earlier_held_id in list(self.failed_actions):
                if call == key and (
                    earlier_held_id == held_id or NO_ENTITY in (earlier_held_id, held_id)
                ):
                    del self.failed_actions[call, earlier_held_id]
