"""Turns saved programs into skills."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import Field, create_model

from edge_vla_agent.skills import Arguments, Effect, SkillContext, SkillSpec
from edge_vla_skills.programs.running import ProgramRun, ProgramSpec, reachable_skills, run
from edge_vla_skills.programs.store import SavedProgram

_STRONGEST_FIRST = (Effect.MOVES, Effect.STORES, Effect.HALTS)


def skills_from(
    programs: Mapping[str, SavedProgram], others: Mapping[str, SkillSpec]
) -> dict[str, ProgramSpec]:
    """Make a skill of each program whose name is free, with its callees' strongest effect."""
    programs = {name: each for name, each in programs.items() if name not in others}
    names, specs = {*programs, *others}, {}
    for name, program in programs.items():
        reached = reachable_skills(program.source, program.variables, names, programs)
        effects = {others[each].effect for each in reached & others.keys()}
        effect = next((each for each in _STRONGEST_FIRST if each in effects), Effect.READS)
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
        return run(context, program.source, arguments.model_dump(mode="json"))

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
