"""The skills that check, run, save, list and delete programs. Saved programs are skills too."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, Field, create_model

from edge_vla_agent.skills import (
    AgentParameters,
    Arguments,
    Effect,
    Output,
    SkillContext,
    SkillSource,
    SkillSpec,
    skill,
)
from edge_vla_agent.state import PROGRAMS_FOLDER, adoption_hint
from edge_vla_common.errors import InputError
from edge_vla_skills.programs import running
from edge_vla_skills.programs.checking import BUILT_IN_NAMES, skills_used
from edge_vla_skills.programs.running import ProgramArguments, ProgramRun, ProgramSpec, skills_of
from edge_vla_skills.programs.store import Name, ProgramParameter, ProgramStore, SavedProgram

_EXAMPLE = {
    "source": 'for cube in find("the cubes")["things"]:\n'
    '    place(thing=cube["id"], relation="in", target="the bin")'
}
_EFFECTS_STRONGEST_FIRST = (Effect.MOVES, Effect.STORES, Effect.HALTS)


def _skills_from(
    programs: Mapping[str, SavedProgram], other_skills: Mapping[str, SkillSpec]
) -> dict[str, ProgramSpec]:
    """Make a skill of each program whose name is free, with its callees' strongest effect."""
    programs = {name: each for name, each in programs.items() if name not in other_skills}
    names, specs = {*programs, *other_skills}, {}
    for name, program in programs.items():
        reached = running.reachable_skills(program.source, program.variables, names, programs)
        effects = {other_skills[each].effect for each in reached & other_skills.keys()}
        effect = next((each for each in _EFFECTS_STRONGEST_FIRST if each in effects), Effect.READS)
        specs[name] = _skill_of(name, program.model_dump_json(), effect)
    return specs


@lru_cache(maxsize=256)  # Every registry look-up calls this, and create_model is slow.
def _skill_of(name: str, program_json: str, effect: Effect) -> ProgramSpec:
    program = SavedProgram.model_validate_json(program_json)
    fields: dict[str, Any] = {
        each.name: (
            each.python_type,
            Field(... if each.default is None else each.default, description=each.description),
        )
        for each in program.parameters
    }

    def run_saved(context: SkillContext, arguments: Arguments) -> ProgramRun:
        return running.run(context, program.source, arguments.model_dump(mode="json"))

    return ProgramSpec(
        name=name,
        description=program.description,
        effect=effect,
        arguments=create_model(name, __base__=Arguments, **fields),
        output=ProgramRun,
        example={each.name: each.example for each in program.parameters},
        run=run_saved,
        has_dry_run=True,
        revision=hashlib.sha256(f"{name} {program_json}".encode()).hexdigest()[:32],
        program=program,
    )


def _load(
    parameters: AgentParameters, other_skills: Mapping[str, SkillSpec]
) -> Iterable[SkillSpec]:
    if parameters.robot_key == "":  # The control node has not yet named its robot.
        return ()
    return _skills_from(ProgramStore(parameters).read_all()[0], other_skills).values()


SAVED_PROGRAMS = SkillSource(_load, last=True)


class Check(Output):
    sound: bool
    problems: list[str] = Field(description="Each mistake, with its line number.")


@skill(Effect.READS, example=_EXAMPLE)
def check_program(context: SkillContext, arguments: ProgramArguments) -> Check:
    """Find a program's mistakes without running it: syntax, unknown names and bad arguments."""
    found = running.find_problems(arguments.source, arguments.variables, skills_of(context))
    problems = [str(each) for each in found]
    message = " ".join(problems) or "The check finds no mistake."
    return Check(message=message, sound=not problems, problems=problems)


@skill(Effect.MOVES, example=_EXAMPLE, has_dry_run=True)
def run_program(context: SkillContext, arguments: ProgramArguments) -> ProgramRun:
    """Check and run a short Python program in a sandbox with no files or network.

    Skills are functions that need no import. Each returns its output as a dict, or raises
    RuntimeError("CODE: message"). The value of the last line is the result.
    """
    return running.run(context, arguments.source, arguments.variables)


class SaveArguments(SavedProgram, Arguments):
    name: Name = Field(description="The new skill's name, such as tidy_cubes.")
    replace: bool = Field(default=False, description="Allow a saved program to be overwritten.")


class Listing(BaseModel):
    name: str
    description: str
    effect: Effect
    parameters: list[ProgramParameter]


class Program(Output, Listing):
    source: str


@skill(
    Effect.STORES,
    example={
        "name": "throw_away",
        "description": "Put a thing in the bin.",
        "parameters": [{"name": "thing", "type": "thing", "description": "What to throw away."}],
        "source": 'place(thing=thing, relation="in", target="the bin")',
    },
)
def save_program(context: SkillContext, arguments: SaveArguments) -> Program:
    """Check a program and save it as a new skill, which survives restarts. It is not run."""
    name, skills = arguments.name, skills_of(context)
    saved = running.saved_programs(skills)
    other_skills = {each: spec for each, spec in skills.items() if each not in saved}
    if name in other_skills or name in BUILT_IN_NAMES:
        what = "a skill" if name in other_skills else "a Python built-in"
        raise InputError(f"There is {what} '{name}' already. Choose another name.")
    program = SavedProgram(**arguments.model_dump(exclude={"name", "replace"}))
    program_skills = _skills_from({**saved, name: program}, other_skills)
    running.require_valid(program.source, program.variables, {**other_skills, **program_skills})
    ProgramStore(context.parameters).save(name, program, replace=arguments.replace)
    return _program_output(
        program_skills[name], f"{name} is now a skill.{_callers_note(name, skills)}"
    )


class Programs(Output):
    programs: list[Listing]
    unusable: dict[str, str] = Field(description="Why each other program file cannot be used.")


@skill(Effect.READS)
def list_programs(context: SkillContext, _: Arguments) -> Programs:
    """List the saved programs."""
    skills = skills_of(context)
    readable, unusable = ProgramStore(context.parameters).read_all()
    specs = [spec for spec in skills.values() if isinstance(spec, ProgramSpec)]
    names = [spec.name for spec in specs]
    unusable.update({name: _shadowed_message(name) for name in readable if name not in names})
    hint = "" if names else adoption_hint(context.parameters, PROGRAMS_FOLDER)
    listed = f"Saved programs: {', '.join(names) or 'none'}.{hint}"
    return Programs(
        message=" ".join([listed, *unusable.values()]),
        programs=[Listing.model_validate(_program_output(spec, "").model_dump()) for spec in specs],
        unusable=unusable,
    )


class ProgramName(Arguments):
    name: str = Field(min_length=1, max_length=255, description="The name of a saved program.")


@skill(Effect.READS, example={"name": "throw_away"})
def show_program(context: SkillContext, arguments: ProgramName) -> Program:
    """Show a saved program's source and parameters."""
    ProgramStore(context.parameters).read(arguments.name)  # Raises if it is missing or invalid.
    if not isinstance(spec := context.registry.get(arguments.name), ProgramSpec):
        raise InputError(_shadowed_message(arguments.name))
    return _program_output(spec, spec.program.source)


@skill(Effect.STORES, example={"name": "throw_away"})
def delete_program(context: SkillContext, arguments: ProgramName) -> Output:
    """Delete a saved program."""
    hint = _callers_note(arguments.name, skills_of(context))
    ProgramStore(context.parameters).delete(arguments.name)
    return Output(message=f"{arguments.name} is deleted.{hint}")


def _program_output(spec: ProgramSpec, message: str) -> Program:
    return Program(message=message, name=spec.name, effect=spec.effect, **dict(spec.program))


def _shadowed_message(name: str) -> str:
    return f"Another skill is named {name}, and hides that program. Rename the program's file."


def _callers_note(name: str, skills: Mapping[str, SkillSpec]) -> str:
    callers = [
        caller
        for caller, program in running.saved_programs(skills).items()
        if caller != name and name in skills_used(program.source, skills, program.variables)
    ]
    return f" These programs call it: {', '.join(callers)}." if callers else ""
