"""Stores saved programs in the robot's folder, each as a YAML file named after the program."""

import contextlib
import difflib
import keyword
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, Field, JsonValue, TypeAdapter, model_validator

from edge_vla_agent.skills import AgentParameters
from edge_vla_agent.skills.things import ThingName, Words
from edge_vla_agent.state import PROGRAMS_FOLDER, locked, robot_folder
from edge_vla_common.atomic import write_atomically
from edge_vla_common.config.files import (
    StrictModel,
    parse_yaml,
    read_text,
    require_known_format,
    validate,
)
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_skills.programs.checking import MAX_SOURCE_CHARACTERS
from edge_vla_skills.programs.sandbox import to_json_value

FORMAT = 1

_NAME = re.compile(r"[a-z][a-z0-9_]{0,47}")
# For each parameter type, its Python type and a value for the skill's example.
_TYPES: dict[str, tuple[Any, JsonValue]] = {
    "thing": (ThingName, "the red cube"),
    "string": (str, "text"),
    "integer": (int, 1),
    "number": (float, 0.5),
    "boolean": (bool, True),
    "things": (list[ThingName], ["the red cube"]),
    "strings": (list[str], ["text"]),
    "numbers": (list[float], [0.5]),
}
# Clients take these keywords for every skill, so a parameter cannot have their names.
_CALL_OPTIONS = ("dry_run", "conversation_id", "request_key", "trace_id")


def _check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("use up to 48 lower-case letters, digits and '_', with a letter first")
    if keyword.iskeyword(name):
        raise ValueError(f"'{name}' is a Python keyword. Choose another name")
    return name


Name = Annotated[str, AfterValidator(_check_name)]


class ProgramParameter(StrictModel):
    """An argument of a saved program, which its source reads as a variable."""

    name: Name = Field(description="The variable's name.")
    type: Literal[
        "thing", "string", "integer", "number", "boolean", "things", "strings", "numbers"
    ] = Field(
        default="string", description="A thing is an id or a description. The plurals are lists."
    )
    description: Words = Field(description="What it means.")
    default: JsonValue = Field(default=None, description="Null makes the argument required.")

    @property
    def python_type(self) -> Any:
        return _TYPES[self.type][0]

    @property
    def example(self) -> JsonValue:
        return _TYPES[self.type][1] if self.default is None else self.default

    @model_validator(mode="after")
    def _check(self) -> "ProgramParameter":
        if hasattr(StrictModel, self.name) or self.name in _CALL_OPTIONS:
            raise ValueError(f"the name '{self.name}' is reserved. Choose another")
        if self.default is not None:
            try:
                value = to_json_value(self.default, MAX_SOURCE_CHARACTERS)
                TypeAdapter(self.python_type).validate_python(value, strict=True)
            except ValueError as error:
                raise ValueError(f"the default of '{self.name}' is no {self.type}") from error
        return self


class SavedProgram(StrictModel):
    """What a program's file holds, besides its ``format``."""

    description: Words = Field(description="What it does. Callers see this in the list of skills.")
    parameters: tuple[ProgramParameter, ...] = Field(
        default=(), max_length=20, description="Its arguments."
    )
    source: str = Field(max_length=MAX_SOURCE_CHARACTERS, description="The program, in Python.")

    @property
    def variables(self) -> list[str]:
        return [each.name for each in self.parameters]

    @model_validator(mode="after")
    def _check_names_differ(self) -> "SavedProgram":
        for name in self.variables:
            if self.variables.count(name) > 1:
                raise ValueError(f"two parameters are named '{name}'. Rename one")
        return self


class _Dumper(yaml.SafeDumper):
    """Writes source as a block of lines, so that a person can read and edit it."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Quote number-like text: PyYAML leaves 1e-3 and 090 bare, and `parse_yaml` reads numbers.
        style = "|" if "\n" in data else '"' if re.match(r"[-+.\d]", data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


class ProgramStore:
    """A robot's programs. Every call reads the files, so edits show at once."""

    def __init__(self, parameters: AgentParameters, folder: Path | None = None) -> None:
        """By default, ``folder`` is the current robot's folder."""
        self.folder = (folder or robot_folder(parameters)) / PROGRAMS_FOLDER

    def read_all(self) -> tuple[dict[str, SavedProgram], dict[str, str]]:
        """The valid programs by name, and the error message of each invalid one by name."""
        programs, errors = {}, {}
        for name in self.names():
            try:
                programs[name] = self.read(name)
            except EdgeVlaError as error:
                errors[name] = error.message
        return programs, errors

    def read(self, name: str) -> SavedProgram:
        path = self._existing_path(name)
        try:
            _check_name(name)
        except ValueError as error:
            raise InputError(f"Rename the program file {path}: {error}.") from error
        return _parse(read_text(path, "program file"), path)

    def save(self, name: str, program: SavedProgram, *, replace: bool) -> Path:
        path = self.folder / f"{_check_name(name)}.yaml"
        data = {"format": FORMAT, **program.model_dump(mode="json", exclude_none=True)}
        text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
        if _parse(text, path) != program:  # Block style alters some line breaks, such as U+0085.
            text = yaml.safe_dump(data, sort_keys=False, default_style='"')
        with self._locked():
            if not replace and name in self.names():
                raise InputError(
                    f"There is a program '{name}' already. Choose another name, or set replace."
                )
            write_atomically(path, text, private=True)
        return path

    def delete(self, name: str) -> None:
        """Delete a program's file, even an invalid one."""
        path = self._existing_path(name)
        with self._locked():
            path.unlink(missing_ok=True)

    def names(self) -> list[str]:
        try:
            return sorted(each.stem for each in self.folder.glob("[!.]*.yaml"))
        except OSError:
            return []

    def _existing_path(self, name: str) -> Path:
        if name not in (names := self.names()):
            close_matches = difflib.get_close_matches(name, names, n=1)
            hint = f"Did you mean '{close_matches[0]}'?" if close_matches else "See list_programs."
            raise EdgeVlaError(ErrorCode.NOT_FOUND, f"There is no program {name!r:.60}. {hint}")
        return self.folder / f"{name}.yaml"

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Lock the folder against other threads and processes, and report write errors."""
        try:
            with locked(self.folder):
                yield
        except OSError as error:
            raise EdgeVlaError(
                ErrorCode.STORAGE_FAILED,
                f"Cannot write in {self.folder}: {error.strerror}. Set another state_folder.",
            ) from error


@lru_cache(maxsize=256)
def _parse(text: str, path: Path) -> SavedProgram:
    source = f"program file {path}"
    data = parse_yaml(text, source)
    version = data.pop("format", None)
    require_known_format(version, FORMAT, source)
    if version != FORMAT:
        raise InputError(f"The {source} needs the line 'format: {FORMAT}'.")
    return validate(SavedProgram, data, source)
