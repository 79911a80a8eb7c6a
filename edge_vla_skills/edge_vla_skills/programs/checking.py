"""Finding a program's mistakes without running it.

It needs only the skills' JSON schemas, so a client can check a program as the agent does.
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
"""Those that every supported release of Monty has, and that reach nothing outside."""
NOT_IN_PROGRAMS = frozenset({"run_program", "rehearse_program", "save_program", "delete_program"})
"""With these, a program could run source that nobody has checked or approved."""

_MAX_PROBLEMS = 20
_NOT_LITERAL = (ValueError, TypeError, OverflowError, RecursionError)
_OUTSIDE = frozenset({"open", "input", "eval", "exec", "compile", "__import__"})
_NOT_IN_MONTY = frozenset(
    {"aiter", "anext", "ascii", "breakpoint", "bytearray", "callable", "classmethod", "delattr"}
    | {"dir", "exit", "globals", "help", "memoryview", "quit", "staticmethod", "super", "vars"}
)
BUILT_IN_NAMES = frozenset(dir(builtins)) - _NOT_IN_MONTY


@dataclass(frozen=True, order=True)
class Problem:
    """A mistake, its line from 1, and the saved program that it is in, if it is in another."""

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
    """The mistakes in a program, in the order of their lines. Values that it computes are not seen.

    Args:
        source: The program.
        schemas: The JSON schema of each skill's arguments, by the skill's name.
        variables: The names that will have a value when it starts.
        parse: Gets each skill whose arguments are all literal and fit its schema, with them. It
            raises `InputError` for what no schema can say.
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
            flaws = list(_check_call(node, skill, schemas[skill]))
            flaws = flaws or list(_check_literal_call(node, skill, schemas[skill], parse))
            problems.update(Problem(node.lineno, each) for each in flaws)
    problems.update(_check_it_starts(tree, names, schemas))
    problems.update(_check_outputs(tree, names, schemas, variables))
    problems.update(_check_not_hidden(tree, names, schemas, variables))
    if not problems and (unsupported := find_unsupported(source)):
        problems.add(Problem(*unsupported))
    return sorted(problems)[:_MAX_PROBLEMS]


def skills_used(source: str, skills: Collection[str], variables: Collection[str] = ()) -> set[str]:
    """Which of these skills a program names. It can call no others."""
    tree = _parse(source)
    if isinstance(tree, Problem):
        return set()
    names = _Names(tree, variables)
    return {skill for node in ast.walk(tree) if (skill := names.skill_of(node, skills))}


def name_arguments(
    skill: str, schema: Schema, positional: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Any]:
    """All arguments by name, or `ValueError`."""
    fields = _fields_of(schema)
    if len(positional) > len(fields):
        raise ValueError(f"{_signature(skill, schema)} is given too many arguments.")
    arguments = dict(zip(fields, positional, strict=False))
    if twice := sorted(arguments.keys() & named.keys()):
        raise ValueError(f"{_signature(skill, schema)} is given '{twice[0]}' twice.")
    return arguments | dict(named)


class _Names:
    """What a program binds. Scopes are ignored, so a doubtful use is left for the run to judge."""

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
        """A variable may be named ``place`` or ``answer``. A call of that name means the skill."""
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
    callable_skills = sorted(set(skills) - NOT_IN_PROGRAMS)
    for node in ast.walk(tree):
        if not isinstance(node, ast.Name):
            continue
        name = node.id
        if names.skill_of(node, NOT_IN_PROGRAMS):
            yield Problem(node.lineno, f"A program cannot call {name}.")
        elif names.is_bound(name) or name in skills:
            continue
        elif name in _OUTSIDE:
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
    spreads = any(isinstance(each, ast.Starred) for each in call.args)
    named = {each.arg: each.value for each in call.keywords if each.arg}
    try:
        arguments = name_arguments(skill, schema, [] if spreads else call.args, named)
    except ValueError as error:
        yield str(error)
        return
    fields = schema.get("properties", {})
    for name, node in arguments.items():
        if name not in fields:
            yield f"{_signature(skill, schema)} has no argument '{name}'."
        elif flaw := _flaw_of_literal(node, {**fields[name], "$defs": schema.get("$defs", {})}):
            yield f"Bad '{name}' for {skill}: {flaw}."
    if not spreads and len(named) == len(call.keywords):
        for name in schema.get("required", ()):
            if name not in arguments:
                yield f"{_signature(skill, schema)} needs '{name}'."


def _check_literal_call(
    call: ast.Call, skill: str, schema: Schema, parse: Callable[[str, dict[str, Any]], object]
) -> Iterator[str]:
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


def _flaw_of_literal(node: ast.expr, schema: Schema) -> str | None:
    try:
        literal = ast.literal_eval(node)
    except _NOT_LITERAL:
        return None
    try:
        value = to_json_value(literal, 2 * MAX_SOURCE_CHARACTERS)
    except ValueError as error:
        return str(error)
    flaws = list(Draft202012Validator(schema).iter_errors(value))
    if flaws and flaws[0].context and value is not None:
        # Of an optional argument, it helps nobody to hear that the value is not None.
        flaws = [each for each in flaws[0].context if each.validator_value != "null"] or flaws
    return f"{best_match(flaws).message:.300}" if flaws else None


def _check_it_starts(tree: ast.Module, names: _Names, skills: Collection[str]) -> Iterator[Problem]:
    """A program that only defines ``main`` would do nothing, and end as done."""
    users = [
        each for each in tree.body if any(names.skill_of(node, skills) for node in ast.walk(each))
    ]
    idle = [
        each for each in users if isinstance(each, ast.FunctionDef) and each.name not in names.read
    ]
    if idle and len(idle) == len(users):
        name = idle[-1].name
        yield Problem(idle[-1].lineno, f"{name} is never called. Add a line that calls {name}().")


def _check_not_hidden(
    tree: ast.Module, names: _Names, skills: Collection[str], variables: Collection[str]
) -> Iterator[Problem]:
    """After ``for place in ...``, a call of ``place`` would fail, perhaps after a move."""
    hiding, waiting = set(variables), list[ast.AST](tree.body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            hiding.add(node.id)
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.comprehension):
            waiting += ast.iter_child_nodes(node)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (skill := names.skill_of(node.func, skills)) in hiding:
            yield Problem(node.lineno, f"A variable hides the skill {skill}. Rename the variable.")


def _check_outputs(
    tree: ast.Module, names: _Names, skills: Collection[str], variables: Collection[str]
) -> Iterator[Problem]:
    """Finds ``find(...).things``, also through a variable that only ever holds outputs."""

    def is_output(node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and bool(names.skill_of(node.func, skills))

    nodes = list(ast.walk(tree))
    holders = {
        each.targets[0] for each in nodes if isinstance(each, ast.Assign) and is_output(each.value)
    }
    others = {*variables, *(each.arg for each in nodes if isinstance(each, ast.arg))}
    others.update(
        each.id
        for each in nodes
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store) and each not in holders
    )
    outputs = {each.id for each in holders if isinstance(each, ast.Name)} - others - names.defined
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
    """In the order of positional arguments, as in the client: the required ones first."""
    required = schema.get("required", ())
    return sorted(schema.get("properties", {}), key=lambda name: name not in required)


def _signature(skill: str, schema: Schema) -> str:
    return f"{skill}({', '.join(_fields_of(schema))})"
