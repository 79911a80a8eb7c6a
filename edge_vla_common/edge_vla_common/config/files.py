"""Reading the text files that users write, with errors that name the file and the place."""

import difflib
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from edge_vla_common.errors import InputError

MAX_TEXT_BYTES = 16 * 1024 * 1024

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
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known and key not in cls.model_fields:
                    close = difflib.get_close_matches(str(key), known, n=1)
                    hint = f"did you mean '{close[0]}'?" if close else f"use {', '.join(known)}"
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
        padded = _PADDED_INTEGER.match(node.value)
        return int(node.value) if padded else super().construct_yaml_int(node)


# YAML 1.1 reads 1e-3, -.5 and 090 as strings, and 045 as octal. Read all four as decimal numbers.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?(?:(?:\d+\.?\d*|\.\d+)[eE][-+]?\d+|\.\d+)$"),
    list("-+.0123456789"),
)
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", _PADDED_INTEGER, list("-+0"))
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)


def read_text(path: Path, what: str) -> str:
    """Read a UTF-8 file, with or without a byte order mark. ``what`` names it in errors."""
    not_text = f"The {what} {path} is not a text file. Check the path, or save it as UTF-8."
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(not_text) from error
    if len(text) > MAX_TEXT_BYTES:
        raise InputError(f"The {what} {path} is over {MAX_TEXT_BYTES >> 20} MB. Check the path.")
    if "\0" in text:
        raise InputError(not_text)
    return text


def parse_yaml(text: str, source: str) -> dict[str, Any]:
    """Parse one YAML mapping. ``source`` names it in errors, as in "scene file a.yaml"."""
    try:
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = error.problem or error.context
        raise InputError(f"Bad YAML in the {source}{line}: {problem}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"Bad YAML in the {source}: {str(error).splitlines()[0]}.") from error
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError(f"The {source} must hold one YAML document of 'key: value' lines.")
    return documents[0]


def read_yaml(path: Path, what: str) -> dict[str, Any]:
    """Read a file that holds one YAML mapping. ``what`` names it in errors."""
    return parse_yaml(read_text(path, what), f"{what} {path}")


def require_known_format(version: Any, newest: int, source: str) -> None:
    """Raise `InputError` if a file was written for a later release. ``source`` names the file."""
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
        problems = []
        for detail in error.errors():
            place = "".join(
                f"[{part}]" if isinstance(part, int) else f".{part}" for part in detail["loc"]
            ).lstrip(".")
            problem = detail["msg"].removeprefix("Value error, ")
            if not isinstance(detail["input"], dict):
                problem += f" (got {detail['input']!r:.60})"
            problems.append(f"{place}: {problem}" if place else problem)
        raise InputError(f"Bad {source}: {'; '.join(problems[:5])}") from error
