"""Reading the text files that users write, with errors that give the file name and line."""

import difflib
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from edge_vla_common.errors import InputError
from edge_vla_common.problems import describe_problems

MAX_TEXT_BYTES = 16 * 1024 * 1024
MAX_YAML_BYTES = 1024 * 1024
MAX_YAML_VALUES = 10_000
"""The limit on keys and values after aliases are expanded. This many take 1 s to load."""

_MAX_YAML_DEPTH = 50
_CHARACTERS_PER_VALUE = 200  # A string counts as one more value per this many characters.
_MAX_INTEGER_CHARACTERS = 100  # Parsing an integer takes time quadratic in its length.
_PADDED_INTEGER = re.compile(r"^[-+]?0\d+$")

ModelT = TypeVar("ModelT", bound=BaseModel)


class StrictModel(BaseModel):
    """Base of file formats: frozen, with unknown keys and non-finite numbers refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=()
    )

    @model_validator(mode="before")
    @classmethod
    def _suggest_known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config.get("extra") == "forbid":
            known_keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known_keys and key not in cls.model_fields:
                    similar = difflib.get_close_matches(str(key), known_keys, n=1)
                    hint = (
                        f"did you mean '{similar[0]}'?"
                        if similar
                        else f"use {', '.join(known_keys)}"
                    )
                    raise ValueError(f"unknown key '{key}': {hint}")
        return data


class _Loader(yaml.SafeLoader):
    """A YAML loader that refuses repeated keys. PyYAML would silently keep the last one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        if len(node.value) > _MAX_INTEGER_CHARACTERS:
            raise yaml.MarkedYAMLError(problem="a number is too long", problem_mark=node.start_mark)
        padded = _PADDED_INTEGER.match(node.value)
        return int(node.value) if padded else super().construct_yaml_int(node)


# YAML 1.1 reads 1e-3, -.5 and 090 as strings, and 045 as octal. Read all four as decimal numbers.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)[eE][-+]?\d+|\.\d+)$"),
    list("-+.0123456789"),
)
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", _PADDED_INTEGER, list("-+0"))
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)


class _TextLoader(_Loader):
    """Loads every scalar as a string, so that `text: 007` and `relation: on` stay as typed."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def read_text(path: Path, what: str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Read a UTF-8 file, with or without a byte order mark. ``what`` names it in errors."""
    not_text = f"The {what} {path} is not a text file. Check the path, or save it as UTF-8."
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(not_text) from error
    if len(text) > max_bytes:
        raise InputError(f"The {what} {path} is over {max_bytes >> 20} MB. Check the path.")
    if "\0" in text:
        raise InputError(not_text)
    return text


def _check_yaml_size(text: str, source: str, loader: Any) -> None:
    """Refuse YAML that is too large or too deep once aliases are expanded, without loading it."""
    count, anchor_sizes = 0, dict[str | None, int]()
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, loader):
        if isinstance(event, yaml.AliasEvent):
            count += anchor_sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            anchor_sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            count += anchor_sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, count))
            anchor_sizes[event.anchor] = MAX_YAML_VALUES  # A recursive alias must exceed the limit.
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_before = open_collections.pop()
            anchor_sizes[anchor] = count - count_before
        if count > MAX_YAML_VALUES or len(open_collections) > _MAX_YAML_DEPTH:
            excess = (
                f"holds over {MAX_YAML_VALUES:,} values, counting what its aliases repeat"
                if count > MAX_YAML_VALUES
                else f"is nested over {_MAX_YAML_DEPTH} deep"
            )
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise InputError(f"By line {line}, the {source} {excess}. Make it smaller.")


def parse_yaml(text: str, source: str, *, as_text: bool = False) -> dict[str, Any]:
    """Parse one YAML mapping. ``source`` names it in errors, as in "scene file a.yaml".

    With ``as_text``, numbers and booleans stay the strings that were typed.
    """
    if len(text) > MAX_YAML_BYTES:
        raise InputError(f"The {source} is over {MAX_YAML_BYTES >> 20} MB. Check the path.")
    try:
        try:
            _check_yaml_size(text, source, yaml.CSafeLoader)
        except yaml.YAMLError:  # Repeat with the slower Python parser, whose errors say more.
            _check_yaml_size(text, source, yaml.SafeLoader)
        loaded = yaml.load_all(text, _TextLoader if as_text else _Loader)
        documents = [each for each in loaded if each is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = error.problem or error.context
        raise InputError(f"Bad YAML in the {source}{line}: {problem}.") from error
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"Bad YAML in the {source}: {str(error).splitlines()[0]}.") from error
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError(f"The {source} must hold one YAML document of 'key: value' lines.")
    return documents[0]


def read_yaml(path: Path, what: str, *, as_text: bool = False) -> dict[str, Any]:
    """Read a file that holds one YAML mapping. ``what`` names it in errors."""
    return parse_yaml(read_text(path, what, MAX_YAML_BYTES), f"{what} {path}", as_text=as_text)


def require_known_format(version: Any, newest: int, source: str) -> None:
    """Raise `InputError` if a file was written by a newer version. ``source`` names the file."""
    if isinstance(version, int) and version > newest:
        raise InputError(
            f"The {source} has format {version}, and this release reads format {newest}. "
            "Update Edge-VLA."
        )


def validate(model: type[ModelT], data: Any, source: str) -> ModelT:
    """Validate data against a model, or raise an `InputError` that names each wrong value."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(f"Bad {source}: {describe_problems(error, data)}") from error
