"""Static checks that find a program's mistakes without running it.

They need only the skills' JSON schemas, so a client can run the same checks as the agent.
"""

import ast
import builtins
import difflib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from edge_vla_common.errors import InputError
from edge_vla_skills.programs.sandbox import find_unsupported
from edge_vla_skills.programs.values import to_json_value

Schema = Mapping[str, Any]

MAX_SOURCE_CHARACTERS = 20_000
MODULES = (
    "bisect",
    "collections",
    "copy",
    "dataclasses",
    "datetime",
    "decimal",
    "functools",
    "itertools",
    "json",
    "math",
    "random",
    "re",
    "time",
    "typing",
)
"""Importable modules: those that Monty, the sandbox's interpreter, has and that do no I/O."""
NOT_IN_PROGRAMS = frozenset({"run_program", "rehearse_program", "save_program", "delete_program"})
"""Skills that programs may not call, since they could run source that nobody has approved."""

_MAX_PROBLEMS = 20
_NOT_LITERAL = (ValueError, TypeError, OverflowError, RecursionError)
_FORBIDDEN_BUILT_INS = frozenset({"open", "input", "eval", "exec", "compile", "__import__"})
_NOT_IN_MONTY = frozenset(
    {"aiter", "anext", "ascii", "breakpoint", "bytearray", "callable", "classmethod", "delattr"}
    | {"dir", "exit", "globals", "help", "memoryview", "quit", "staticmethod", "super", "vars"}
)
BUILT_IN_NAMES = frozenset(dir(builtins)) - _NOT_IN_MONTY


@dataclass(frozen=True, order=True)
class Problem:
    """A mistake and its line, from 1. ``program`` is set if it is in a called saved program."""

    line: int
    message: str
    program: str = ""

    def __str__(self) -> str:
        return f"Line {self.line}{f' of {self.program}' if self.program else ''}: {self.message}"


def check_program(
    source: str,
    schemas: Mapping[str, Schema],
    variables: Collection[str] = (),
    parse: Callable[[str, dict[str, Any]], object] = lambda *_: None,
) -> list[Problem]:
    """The mistakes in a program, in line order. Only literal arguments have their values checked.

    Args:
        source: The program.
        schemas: The JSON schema of each skill's arguments, by the skill's name.
        variables: The names that will have a value when it starts.
        parse: Called with the skill and the arguments of each call that is wholly literal and fits
            the schema. It raises `InputError` for rules that a schema cannot express.
    """
    tree = _parse(source)
    if isinstance(tree, Problem):
        return [tree]
    if not tree.body:
        return [Problem(1, "The program is empty.")]
    names = _Names(tree, variables)
    problems = {*_check_statements(tree), *_check_names(tree, names, schemas)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (skill := names.skill_of(node.func, schemas)):
            errors = list(_check_call(node, skill, schemas[skill]))
            errors = errors or list(_check_literal_call(node, skill, schemas[skill], parse))
            problems.update(Problem(node.lineno, each) for each in errors)
    problems.update(_check_main_is_called(tree, names, schemas))
    problems.update(_check_output_attributes(tree, names, schemas, variables))
    problems.update(_check_shadowing(tree, names, schemas, variables))
    if not problems and (unsupported := find_unsupported(source)):
        problems.add(Problem(*unsupported))
    return sorted(problems)[:_MAX_PROBLEMS]


def skills_used(source: str, skills: Collection[str], variables: Collection[str] = ()) -> set[str]:
    """The skills that a program's source refers to. The sandbox lets it call no others."""
    tree = _parse(source)
    if isinstance(tree, Problem):
        return set()
    names = _Names(tree, variables)
    return {skill for node in ast.walk(tree) if (skill := names.skill_of(node, skills))}


def name_arguments(
    skill: str, schema: Schema, positional: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Any]:
    """Merge positional and keyword arguments into one dictionary, or raise `ValueError`."""
    fields = _fields_of(schema)
    if len(positional) > len(fields):
        raise ValueError(f"{_signature(skill, schema)} is given too many arguments.")
    arguments = dict(zip(fields, positional, strict=False))
    if twice := sorted(arguments.keys() & named.keys()):
        raise ValueError(f"{_signature(skill, schema)} is given '{twice[0]}' twice.")
    return arguments | dict(named)


class _Names:
    """The names that a program binds and reads. Scopes are ignored, so doubtful uses pass."""

    def __init__(self, tree: ast.Module, variables: Collection[str]) -> None:
        self.defined: set[str] = set()
        self.assigned = set(variables)
        self.read: set[str] = set()
        self._callees: set[ast.AST] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self.defined.add(node.name)
            elif isinstance(node, ast.alias):
                self.defined.add(node.asname or node.name.partition(".")[0])
            elif isinstance(node, ast.Name):
                (self.read if isinstance(node.ctx, ast.Load) else self.assigned).add(node.id)
            elif isinstance(node, ast.arg):
                self.assigned.add(node.arg)
            elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
                self.assigned.add(node.name or "")
            elif isinstance(node, ast.MatchMapping):
                self.assigned.add(node.rest or "")
            elif isinstance(node, ast.Call):
                self._callees.add(node.func)

    def is_bound(self, name: str) -> bool:
        return name in self.defined or name in self.assigned

    def skill_of(self, node: ast.AST, skills: Collection[str]) -> str | None:
        """The skill that a node refers to, if any. An assigned name counts only where called."""
        if not isinstance(node, ast.Name) or node.id not in skills or node.id in self.defined:
            return None
        return node.id if node in self._callees or node.id not in self.assigned else None


def _parse(source: str) -> ast.Module | Problem:
    if len(source) > MAX_SOURCE_CHARACTERS:
        return Problem(
            1, f"It has {len(source)} characters, and the limit is {MAX_SOURCE_CHARACTERS}."
        )
    try:
        return ast.parse(source)
    except SyntaxError as error:
        hint = " Remove the lines that start with ```." if "```" in source else ""
        return Problem(error.lineno or 1, f"This is not Python: {error.msg}.{hint}")
    except ValueError:
        return Problem(1, "It holds a character that is not text.")
    except (RecursionError, MemoryError):
        return Problem(1, "An expression is nested too deeply.")


def _check_statements(tree: ast.Module) -> Iterator[Problem]:
    """Find forbidden imports and asynchronous code."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [each.name for each in node.names]
            if isinstance(node, ast.ImportFrom):
                modules = ["." * node.level + (node.module or "")]
            for module in modules:
                if module not in MODULES:
                    yield Problem(
                        node.lineno,
                        f"A program cannot import '{module}': it reaches no file or network, and "
                        f"skills need no import. It has {', '.join(MODULES)}.",
                    )
            if node.names[0].name == "*":
                yield Problem(node.lineno, "Name what to import, in place of `*`.")
        elif isinstance(node, ast.Await | ast.AsyncFunctionDef | ast.AsyncFor | ast.AsyncWith):
            yield Problem(node.lineno, "Skills are plain functions. Remove `async` and `await`.")


def _check_names(tree: ast.Module, names: _Names, skills: Collection[str]) -> Iterator[Problem]:
    """Find names that are undefined or forbidden."""
    callable_skills = sorted(set(skills) - NOT_IN_PROGRAMS)
    for node in ast.walk(tree):
        if not isinstance(node, ast.Name):
            continue
        name = node.id
        if names.skill_of(node, NOT_IN_PROGRAMS):
            yield Problem(node.lineno, f"A program cannot call {name}.")
        elif names.is_bound(name) or name in skills:
            continue
        elif name in _FORBIDDEN_BUILT_INS:
            yield Problem(
                node.lineno, f"There is no {name}(): a program reaches no file, network or code."
            )
        elif name not in BUILT_IN_NAMES:
            known = [*callable_skills, *sorted(names.defined | names.assigned)]
            close = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
            hint = (
                f"Did you mean {close[0]}?" if close else f"Skills: {', '.join(callable_skills)}."
            )
            yield Problem(node.lineno, f"There is no skill or variable '{name}'. {hint}")


def _check_call(call: ast.Call, skill: str, schema: Schema) -> Iterator[str]:
    """Check a skill call's argument names, and its literal values, against the schema."""
    has_starred = any(isinstance(each, ast.Starred) for each in call.args)
    named = {each.arg: each.value for each in call.keywords if each.arg}
    try:
        arguments = name_arguments(skill, schema, [] if has_starred else call.args, named)
    except ValueError as error:
        yield str(error)
        return
    fields = schema.get("properties", {})
    for name, node in arguments.items():
        if name not in fields:
            yield f"{_signature(skill, schema)} has no argument '{name}'."
        elif reason := _literal_error(node, {**fields[name], "$defs": schema.get("$defs", {})}):
            yield f"Bad '{name}' for {skill}: {reason}."
    if not has_starred and len(named) == len(call.keywords):
        for name in schema.get("required", ()):
            if name not in arguments:
                yield f"{_signature(skill, schema)} needs '{name}'."


def _check_literal_call(
    call: ast.Call, skill: str, schema: Schema, parse: Callable[[str, dict[str, Any]], object]
) -> Iterator[str]:
    """Run the skill's own validation on a call whose arguments are all literal."""
    if not all(each.arg for each in call.keywords):
        return
    try:
        positional = [ast.literal_eval(each) for each in call.args]
        named = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    except _NOT_LITERAL:
        return
    try:
        parse(skill, name_arguments(skill, schema, positional, named))
    except InputError as error:
        yield f"{error.message}."


def _literal_error(node: ast.expr, schema: Schema) -> str | None:
    try:
        literal = ast.literal_eval(node)
    except _NOT_LITERAL:
        return None
    try:
        value = to_json_value(literal, 2 * MAX_SOURCE_CHARACTERS)
    except ValueError as error:
        return str(error)
    errors = list(Draft202012Validator(schema).iter_errors(value))
    if errors and errors[0].context and value is not None:
        # For an optional argument, leave out the unhelpful complaint that the value is not null.
        errors = [each for each in errors[0].context if each.validator_value != "null"] or errors
    return f"{best_match(errors).message:.300}" if errors else None


def _check_main_is_called(
    tree: ast.Module, names: _Names, skills: Collection[str]
) -> Iterator[Problem]:
    """Find a program that defines ``main`` and never calls it, which would end as done."""
    users = [
        each for each in tree.body if any(names.skill_of(node, skills) for node in ast.walk(each))
    ]
    uncalled = [
        each for each in users if isinstance(each, ast.FunctionDef) and each.name not in names.read
    ]
    if uncalled and len(uncalled) == len(users):
        name = uncalled[-1].name
        yield Problem(
            uncalled[-1].lineno, f"{name} is never called. Add a line that calls {name}()."
        )


def _check_shadowing(
    tree: ast.Module, names: _Names, skills: Collection[str], variables: Collection[str]
) -> Iterator[Problem]:
    """Find calls of a skill that a global shadows, as ``for place in ...`` shadows ``place``."""
    global_names, waiting = set(variables), list[ast.AST](tree.body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            global_names.add(node.id)
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.comprehension):
            waiting += ast.iter_child_nodes(node)
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Call)
            and (skill := names.skill_of(node.func, skills)) in global_names
        ):
            yield Problem(node.lineno, f"A variable hides the skill {skill}. Rename the variable.")


def _check_output_attributes(
    tree: ast.Module, names: _Names, skills: Collection[str], variables: Collection[str]
) -> Iterator[Problem]:
    """Find attribute access on a skill's output, as in ``find(...).things``, or via a variable."""

    def is_output(node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and bool(names.skill_of(node.func, skills))

    nodes = list(ast.walk(tree))
    output_targets = {
        each.targets[0] for each in nodes if isinstance(each, ast.Assign) and is_output(each.value)
    }
    others = {*variables, *(each.arg for each in nodes if isinstance(each, ast.arg))}
    others.update(
        each.id
        for each in nodes
        if isinstance(each, ast.Name)
        and isinstance(each.ctx, ast.Store)
        and each not in output_targets
    )
    outputs = (
        {each.id for each in output_targets if isinstance(each, ast.Name)} - others - names.defined
    )
    for node in nodes:
        if (
            isinstance(node, ast.Attribute)
            and not hasattr(dict, node.attr)
            and (is_output(node.value) or getattr(node.value, "id", None) in outputs)
        ):
            yield Problem(
                node.lineno,
                f'A skill returns a dictionary. Write ["{node.attr}"] in place of .{node.attr}.',
            )


def _fields_of(schema: Schema) -> list[str]:
    """A skill's argument names in positional order: required ones first, as in the client."""
    required = schema.get("required", ())
    return sorted(schema.get("properties", {}), key=lambda name: name not in required)


def _signature(skill: str, schema: Schema) -> str:
    return f"{skill}({', '.join(_fields_of(schema))})"
