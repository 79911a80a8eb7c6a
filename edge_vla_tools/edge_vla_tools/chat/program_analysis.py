"""Static analysis of a program that the planner model has written, before it runs."""

import ast
from collections.abc import Iterator

from edge_vla_agent.skills import Effect
from edge_vla_skills.programs.checking import check_program, name_arguments, skills_used
from edge_vla_tools.chat.proposal import PlannedCall
from edge_vla_tools.chat.turn import Skills

RUN_PROGRAM = "run_program"


def effects_of(call: PlannedCall, skills: Skills) -> set[Effect]:
    """The effects of a call. A program has the effects of all skills that it names."""
    if call.skill != RUN_PROGRAM:
        return {skills[call.skill].effect}
    used = skills_used(call.arguments["source"], skills, call.arguments.get("variables", ()))
    return {skills[name].effect for name in used}


def program_problems(call: PlannedCall, skills: Skills) -> list[str]:
    schemas = {name: skill.input_schema for name, skill in skills.items()}
    found = check_program(call.arguments["source"], schemas, call.arguments.get("variables", ()))
    if not found and not effects_of(call, skills):
        return ["The program calls no skill, so it would do nothing."]
    return [str(problem) for problem in found]


def static_calls(call: PlannedCall, skills: Skills) -> Iterator[PlannedCall | None]:
    """Yield a valid program's top-level calls that change something, in order.

    None stands for a statement whose calls or arguments are known only at run time.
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
