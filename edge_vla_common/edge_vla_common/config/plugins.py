"""Finds the plug-ins of an extension point through Python entry points."""

from importlib.metadata import entry_points
from typing import Any

from edge_vla_common.errors import ConfigurationError


def plugin_names(group: str) -> list[str]:
    """The names of all installed plug-ins in an entry point group."""
    return sorted(entry_points(group=group).names)


def load_plugin(group: str, name: str) -> Any:
    """The class or factory that is registered under a name, or `ConfigurationError`."""
    targets = {entry.value: entry for entry in entry_points(group=group, name=name)}
    if not targets:
        raise ConfigurationError(
            f"There is no plug-in {name!r} in {group}. Install its package, or choose from: "
            f"{', '.join(plugin_names(group))}."
        )
    if len(targets) > 1:
        raise ConfigurationError(
            f"Several plug-ins in {group} are named {name!r}: {', '.join(sorted(targets))}. "
            "Rename or uninstall all but one."
        )
    (entry,) = targets.values()
    try:
        return entry.load()
    except Exception as error:
        raise ConfigurationError(
            f"Cannot load the plug-in {name!r} ({entry.value}): {type(error).__name__}: {error}"
        ) from error
