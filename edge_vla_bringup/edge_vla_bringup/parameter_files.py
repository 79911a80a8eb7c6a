"""Merges the user's ROS 2 parameter files, and writes one merged file for each node."""

import difflib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from edge_vla_bringup.options import MANAGED_NODES, StackOptions
from edge_vla_common.config.files import read_yaml
from edge_vla_common.config.parameters import Parameters, declarations, flatten, parse_parameters
from edge_vla_common.errors import ConfigurationError
from edge_vla_common.ros import names

CONFIG_FOLDER = Path(__file__).parent / "config"

ByNode = Mapping[str, Mapping[str, Any]]
"""Parameter values by node name, and then by dotted parameter name."""

_PARAMETERS_KEY = "ros__parameters"
_HELPER_NODES = ("bridge", "robot_state_publisher", "rviz")
# The launch arguments that set a parameter of the same name, by node.
_ARGUMENTS_BY_NODE = {
    names.CONTROL_NODE: ("robot", "planner", "rules"),
    names.REASONING_NODE: ("model", "endpoint", "manual"),
    names.AGENT_NODE: ("rules", "manual"),
}
# These parameters are shared: setting one for either node sets it for both.
_SHARED_PARAMETERS = {
    "rules": (names.AGENT_NODE, names.CONTROL_NODE),
    "manual": (names.AGENT_NODE, names.REASONING_NODE),
    "surfaces": (names.PERCEPTION_NODE, names.CONTROL_NODE),
}


@dataclass(frozen=True)
class Section:
    """The values that a parameter file gives for one node name or wildcard pattern."""

    file: Path
    pattern: str
    values: dict[str, Any]

    def applies_to(self, node: str, namespace: str) -> bool:
        """Match as ROS does, except that a plain node name also matches inside ``namespace``."""
        wildcards = {"**": r"(/\w+)*", "*": r"/\w+"}
        parts = self.pattern.strip("/").split("/")
        expression = "".join(wildcards.get(part, re.escape(f"/{part}")) for part in parts)
        return self.pattern == node or bool(re.fullmatch(expression, f"{namespace}/{node}"))


def read_sections(options: StackOptions) -> list[Section]:
    """Read all files' sections in order. A name such as ``realsense`` selects a built-in file."""
    sections: list[Section] = []
    for file in options.params_file:
        shipped = CONFIG_FOLDER / f"{file}.yaml"
        is_shipped = len(file.parts) == 1 and not file.is_file() and shipped.is_file()
        path = shipped if is_shipped else file.expanduser()
        file_sections = list(_sections_in(read_yaml(path, "parameter file"), path, ()))
        _check_node_names(file_sections, options)
        sections += file_sections
    return sections


def _check_node_names(sections: list[Section], options: StackOptions) -> None:
    """Catch a misspelt node name, which ROS would ignore. Sections for other nodes are fine."""
    nodes = (*MANAGED_NODES, options.manager_name, *_HELPER_NODES)
    unmatched = [
        section
        for section in sections
        if not any(section.applies_to(node, options.namespace) for node in nodes)
    ]
    for section in unmatched:
        name = section.pattern.rpartition("/")[2]
        close_matches = difflib.get_close_matches(name, MANAGED_NODES, n=1, cutoff=0.85)
        if close_matches and close_matches != [name]:
            raise ConfigurationError(
                f"The parameter file {section.file} names the node '{name}'. "
                f"Did you mean '{close_matches[0]}'?"
            )
    if sections and len(unmatched) == len(sections):
        raise ConfigurationError(
            f"The parameter file {sections[0].file} is for "
            f"{', '.join(section.pattern for section in sections)}, and the nodes are "
            f"{', '.join(f'{options.namespace}/{node}' for node in MANAGED_NODES)}."
        )


def _sections_in(tree: Any, file: Path, keys: tuple[str, ...]) -> Iterator[Section]:
    if not isinstance(tree, dict) or (_PARAMETERS_KEY in tree and not keys):
        raise ConfigurationError(
            f"The parameter file {file} has '{'/'.join(keys) or _PARAMETERS_KEY}' out of place. "
            f"Write the node's name, then '{_PARAMETERS_KEY}:' (two underscores) under it, then "
            "the parameters."
        )
    for key, value in tree.items():
        if key != _PARAMETERS_KEY:
            yield from _sections_in(value, file, (*keys, str(key)))
        elif isinstance(value, dict):
            values = flatten(value)
            for name, each in values.items():
                _check_value(each, f"'{name}' in the parameter file {file}")
            yield Section(file, re.sub("/+", "/", "/".join(keys)), values)
        elif value is not None:
            raise ConfigurationError(
                f"'{_PARAMETERS_KEY}' in {file} must hold 'name: value' lines."
            )


def _check_value(value: Any, location: str) -> None:
    kinds = {type(each) for each in (value if isinstance(value, list) else [value])}
    if not any(kinds <= allowed for allowed in ({bool}, {str}, {int, float})):
        raise ConfigurationError(
            f"{location} must be a boolean, a number, a string, or a list of one of these "
            f"(got {value!r:.60})."
        )


def node_values(options: StackOptions, node: str, sections: Iterable[Section]) -> dict[str, Any]:
    """A node's parameters by dotted name. Later files win, and launch arguments override files."""
    values: dict[str, Any] = {}
    for section in sections:
        if section.applies_to(node, options.namespace):
            values.update(section.values)
        for name, readers in _SHARED_PARAMETERS.items():
            applies_to_a_reader = any(
                section.applies_to(each, options.namespace) for each in readers
            )
            if node in readers and applies_to_a_reader and name in section.values:
                values[name] = section.values[name]
    for name in _ARGUMENTS_BY_NODE.get(node, ()):
        if getattr(options, name) is not None:
            values[name] = getattr(options, name)
    return values


def named_parameters(options: StackOptions, node: str, sections: Iterable[Section]) -> list[str]:
    """The parameters set under this node's name, not a wildcard. The node must declare them all."""
    values = node_values(
        options, node, (each for each in sections if not each.pattern.endswith("*"))
    )
    return [
        name for name in values if name != "use_sim_time" and not name.startswith("qos_overrides")
    ]


def validate_parameters(
    options: StackOptions, models: Mapping[str, type[Parameters]], defaults: ByNode | None = None
) -> dict[str, Any]:
    """The parameters that each node in ``models`` would load, checked before anything starts.

    The parameter files and the arguments in ``options`` override ``defaults``.
    """
    sections = read_sections(options)
    validated = {}
    for node, model in models.items():
        declared_names = {each.name for each in declarations(model())}
        declared_names.update(named_parameters(options, node, sections))
        values = {**(defaults or {}).get(node, {}), **node_values(options, node, sections)}
        declared_values = {name: value for name, value in values.items() if name in declared_names}
        validated[node] = parse_parameters(model, declared_values, node)
    return validated


def write(path: Path, values: Mapping[str, Any]) -> None:
    """Write values so that ROS reads each with the type that it has here.

    ROS cannot read an empty list, so such a parameter is omitted and keeps its default.
    """
    lines, as_json = ["/**:", f"  {_PARAMETERS_KEY}:"], partial(json.dumps, ensure_ascii=False)
    for name, value in values.items():
        has_floats = isinstance(value, list) and any(isinstance(each, float) for each in value)
        typed = [float(each) for each in value] if has_floats else value  # ROS refuses [0, 0.5].
        if value != []:  # JSON is valid YAML, and leaves no doubt about a value's type.
            lines.append(f"    {as_json(name)}: {as_json(typed)}")
    path.write_text("\n".join([*lines, ""]), encoding="utf-8")
