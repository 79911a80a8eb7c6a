"""Node parameters, each declared once as a field with its default, meaning and bounds.

A field's name ends in its unit. A field that is itself a `Parameters` is a group, whose members
have dotted names in ROS. Values are booleans, numbers, strings, enums, or tuples of one of these.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from edge_vla_common.config.files import StrictModel, validate
from edge_vla_common.errors import ConfigurationError, InputError


class Parameters(StrictModel):
    """The base of every node's parameters. Each field needs a default and a description."""


ParametersT = TypeVar("ParametersT", bound=Parameters)

_BOUND_SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


@dataclass(frozen=True)
class Declaration:
    """One parameter, as ROS and the reference page show it."""

    name: str
    default: Any
    description: str
    bounds: str


def declarations(defaults: Parameters, prefix: str = "") -> Iterator[Declaration]:
    """Every parameter, with the value that it has in ``defaults``."""
    values = defaults.model_dump(mode="json")
    for name, field in type(defaults).model_fields.items():
        group = getattr(defaults, name)
        if isinstance(group, Parameters):
            yield from declarations(group, f"{prefix}{name}.")
            continue
        bounds = [
            f"{sign} {getattr(constraint, key)}"
            for constraint in field.metadata
            for key, sign in _BOUND_SIGNS.items()
            if hasattr(constraint, key)
        ]
        yield Declaration(prefix + name, values[name], field.description or "", ", ".join(bounds))


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn the nested groups of a parameter file into values by dotted name."""
    flat = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def parse_parameters(model: type[ParametersT], values: Mapping[str, Any], node: str) -> ParametersT:
    """Validate values, given by dotted name or in groups, or raise `ConfigurationError`."""
    nested: dict[str, Any] = {}
    for name, value in flatten(values).items():
        *groups, leaf = name.split(".")
        level = nested
        for group in groups:
            level = level.setdefault(group, {})
            if not isinstance(level, dict):
                raise ConfigurationError(f"Bad parameter of {node}: '{group}' is not a group.")
        level[leaf] = value
    try:
        return validate(model, nested, f"parameter of {node}")
    except InputError as error:
        raise ConfigurationError(error.message) from error
