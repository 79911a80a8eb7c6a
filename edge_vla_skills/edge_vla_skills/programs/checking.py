"""Static checks that find a program's mistakes without running it.

They need only the skills' JSON schemas, so a client can run the same checks as the agent.
"""

import ast
import builtins
import difflib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from edge_vla_common.errors import InputError
from edge_vla_skills.programs.sandbox import find_unsupported, to_json_value

Schema = Mapping[str, Any]
Parse = Callable[[str, dict[str, Any]], object]
_Node = TypeVar("_Node", bound=ast.AST)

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
_LITERAL_EVAL_ERRORS = (ValueError, TypeError, OverflowError, RecursionError)
_FORBIDDEN_BUILT_INS = frozenset({"open", "input", "eval", "exec", "compile", "__import__"})
_NOT_IN_MONTY = frozenset(
    {"aiter", "anext", "ascii", "breakpoint", "bytearray", "callable", "classmethod", "delattr"}
    | {"dir", "exit", "globals", "help", "memoryview", "quit", "staticmethod", "super", "vars"}
)
BUILT_IN_NAMES = frozenset(dir(builtins)) - _NOT_IN_MONTY


@dataclass(frozen=True, order=True)
class Problem:
    """A mistake and its 1-based line. ``program`` names the saved program that has it, if any."""

    line: int
    message: str
    program: str = ""

    def __str__(self) -> str:
        return f"Line {self.line}{f' of {self.program}' if self.program else ''}: {self.message}"


def check_program(
    source: str,
    schemas: Mapping[str, Schema],
    variables: Collection[str] = (),
    parse: Parse = lambda *_: None,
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
    problems = set(_Checker(tree, schemas, variables).problems(schemas, parse))
    if not problems and (unsupported := find_unsupported(source)):
        problems.add(Problem(*unsupported))
    return sorted(problems)[:_MAX_PROBLEMS]


def skills_used(source: str, skills: Collection[str], variables: Collection[str] = ()) -> set[str]:
    """The skills that a program's source refers to. The sandbox lets it call no others."""
    tree = _parse(source)
    if isinstance(tree, Problem):
        return set()
    checker = _Checker(tree, skills, variables)
    return {skill for node in checker.nodes if (skill := checker.skill_of(node))}


def name_arguments(
    skill: str, schema: Schema, positional: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Any]:
    """Merge positional and keyword arguments into one dictionary, or raise `ValueError`."""
    fields = _fields_of(schema)
    if len(positional) > len(fields):
        raise ValueError(f"{_signature(skill, schema)} is given too many arguments.")
    arguments = dict(zip(fields, positional, strict=False))
    if duplicates := sorted(arguments.keys() & named.keys()):
        raise ValueError(f"{_signature(skill, schema)} is given '{duplicates[0]}' twice.")
    return arguments | dict(named)


class _Checker:
    """Checks one syntax tree. It ignores scopes, so a name bound anywhere counts as defined."""

    def __init__(
        self, tree: ast.Module, skills: Collection[str], variables: Collection[str]
    ) -> None:
        self.nodes = list(ast.walk(tree))
        self._body, self._skills, self._variables = tree.body, skills, variables
        self._callees = {each.func for each in self._nodes_of_type(ast.Call)}
        self._assignment_targets = [
            each for each in self._nodes_of_type(ast.Name) if not isinstance(each.ctx, ast.Load)
        ]
        self._input_names = {*variables, *(each.arg for each in self._nodes_of_type(ast.arg))}
        self._assigned_names = self._input_names | {each.id for each in self._assignment_targets}
        self._defined_names: set[str] = set()  # Functions, classes and imports.
        for node in self.nodes:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self._defined_names.add(node.name)
            elif isinstance(node, ast.alias):
                self._defined_names.add(node.asname or node.name.partition(".")[0])
            elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
                self._assigned_names.add(node.name or "")
            elif isinstance(node, ast.MatchMapping):
                self._assigned_names.add(node.rest or "")

    def skill_of(self, node: ast.AST, among: Collection[str] | None = None) -> str | None:
        """The skill that a node refers to, if any. A reassigned name counts only in a call."""
        skills = among or self._skills
        if (
            not isinstance(node, ast.Name)
            or node.id not in skills
            or node.id in self._defined_names
        ):
            return None
        return node.id if node in self._callees or node.id not in self._assigned_names else None

    def problems(self, schemas: Mapping[str, Schema], parse: Parse) -> Iterator[Problem]:
        global_names, output_names = self._global_names(), self._output_names()
        for node in self.nodes:
            messages: list[str] = []
            match node:
                case ast.Import() | ast.ImportFrom():
                    messages += _check_import(node)
                case ast.Await() | ast.AsyncFunctionDef() | ast.AsyncFor() | ast.AsyncWith():
                    messages = ["Skills are plain functions. Remove `async` and `await`."]
                case ast.Name():
                    messages += self._check_name(node)
                case ast.Call() if skill := self.skill_of(node.func):
                    messages += _check_call(node, skill, schemas[skill])
                    if not messages:
                        messages += _check_literal_call(node, skill, schemas[skill], parse)
                    if skill in global_names:  # For example, `for place in ...` hides `place`.
                        messages.append(f"A variable hides the skill {skill}. Rename the variable.")
                case ast.Attribute(value=value, attr=key) if not hasattr(dict, key):
                    if self._is_skill_call(value) or getattr(value, "id", None) in output_names:
                        fix = f'Write ["{key}"] in place of .{key}.'
                        messages = [f"A skill returns a dictionary. {fix}"]
            yield from (Problem(getattr(node, "lineno", 1), each) for each in messages)
        yield from self._check_main_is_called()

    def _check_name(self, node: ast.Name) -> Iterator[str]:
        name = node.id
        if self.skill_of(node, NOT_IN_PROGRAMS):
            yield f"A program cannot call {name}."
        elif name in self._defined_names or name in self._assigned_names or name in self._skills:
            return
        elif name in _FORBIDDEN_BUILT_INS:
            yield f"There is no {name}(): a program reaches no file, network or code."
        elif name not in BUILT_IN_NAMES:
            skills = sorted(set(self._skills) - NOT_IN_PROGRAMS)
            known = [*skills, *sorted(self._defined_names | self._assigned_names)]
            close_matches = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
            hint = (
                f"Did you mean {close_matches[0]}?"
                if close_matches
                else f"Skills: {', '.join(skills)}."
            )
            yield f"There is no skill or variable '{name}'. {hint}"

    def _check_main_is_called(self) -> Iterator[Problem]:
        """Report a program whose skill calls are all in functions that it never calls."""
        loaded_names = {
            each.id for each in self._nodes_of_type(ast.Name) if isinstance(each.ctx, ast.Load)
        }
        skill_statements = [each for each in self._body if any(map(self.skill_of, ast.walk(each)))]
        uncalled = [
            e
            for e in skill_statements
            if isinstance(e, ast.FunctionDef) and e.name not in loaded_names
        ]
        if uncalled and len(uncalled) == len(skill_statements):
            line, name = uncalled[-1].lineno, uncalled[-1].name
            yield Problem(line, f"{name} is never called. Add a line that calls {name}().")

    def _global_names(self) -> set[str]:
        names, pending = set(self._variables), list[ast.AST](self._body)
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
            elif not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.comprehension):
                pending += ast.iter_child_nodes(node)
        return names

    def _output_names(self) -> set[str]:
        """The variables that only ever hold the output of a skill."""
        targets = {
            e.targets[0] for e in self._nodes_of_type(ast.Assign) if self._is_skill_call(e.value)
        }
        stores = [each for each in self._assignment_targets if isinstance(each.ctx, ast.Store)]
        others = (
            {each.id for each in stores if each not in targets}
            | self._input_names
            | self._defined_names
        )
        return {each.id for each in stores} - others

    def _is_skill_call(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and bool(self.skill_of(node.func))

    def _nodes_of_type(self, kind: type[_Node]) -> list[_Node]:
        return [each for each in self.nodes if isinstance(each, kind)]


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


def _check_import(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    modules = [each.name for each in node.names]
    if isinstance(node, ast.ImportFrom):
        modules = ["." * node.level + (node.module or "")]
    for module in set(modules) - set(MODULES):
        yield (
            f"A program cannot import '{module}': it reaches no file or network, and skills need "
            f"no import. It has {', '.join(MODULES)}."
        )
    if node.names[0].name == "*":
        yield "Name what to import, in place of `*`."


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


def _check_literal_call(call: ast.Call, skill: str, schema: Schema, parse: Parse) -> Iterator[str]:
    """Run the skill's own validation on a call whose arguments are all literal."""
    if not all(each.arg for each in call.keywords):
        return
    try:
        positional = [ast.literal_eval(each) for each in call.args]
        named = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    except _LITERAL_EVAL_ERRORS:
        return
    try:
        parse(skill, name_arguments(skill, schema, positional, named))
    except InputError as error:
        yield f"{error.message}."


def _literal_error(node: ast.expr, schema: Schema) -> str | None:
    """Why a literal argument does not fit its schema. None if it fits, or is not a literal."""
    try:
        literal = ast.literal_eval(node)
    except _LITERAL_EVAL_ERRORS:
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


def _fields_of(schema: Schema) -> list[str]:
    """A skill's argument names in positional order: required ones first, as in the client."""
    required = schema.get("required", ())
    return sorted(schema.get("properties", {}), key=lambda name: name not in required)


def _signature(skill: str, schema: Schema) -> str:
    return f"{skill}({', '.join(_fields_of(schema))})"
