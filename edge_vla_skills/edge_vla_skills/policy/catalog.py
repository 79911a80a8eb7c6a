"""Finds a policy by name in the agent's parameter ``policies``.

Each entry there is the name of a shipped mapping or the path of a mapping file, optionally followed
by ``@ADDRESS``. The file's stem is the policy's name. A skill's caller cannot supply an address.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_skills.policy.mapping import Mapping, load_mapping

SHIPPED_FOLDER = Path(__file__).with_name("mappings")

_BEFORE_ADDRESS = re.compile(r"@(?=[a-z]+://)")


def policy_name(entries: Sequence[str], name: str) -> str:
    """Check that a policy is configured, and return its name. An empty name selects the first."""
    known = _by_name(entries)
    if not known:
        raise ConfigurationError("No policy is set up. Name one in the agent's parameter policies.")
    if name and name not in known:
        raise InputError(
            f"There is no policy {name!r:.60}. Use {' or '.join(known)}, or add it to the agent's "
            "parameter policies."
        )
    return name or next(iter(known))


def load_policy(entries: Sequence[str], name: str) -> Mapping:
    path, address = _by_name(entries)[policy_name(entries, name)]
    if path.parent == SHIPPED_FOLDER and not path.exists():
        shipped = " or ".join(sorted(each.stem for each in SHIPPED_FOLDER.glob("*.yaml")))
        raise ConfigurationError(
            f"No mapping '{path.stem}' is shipped. In the agent's parameter policies, use "
            f"{shipped}, or the path of a file."
        )
    return load_mapping(path, address)


def _by_name(entries: Sequence[str]) -> dict[str, tuple[Path, str]]:
    """By policy name, the mapping's path and the address that overrides its own, if any."""
    known: dict[str, tuple[Path, str]] = {}
    for entry in filter(None, map(str.strip, entries)):
        source, *address = _BEFORE_ADDRESS.split(entry, maxsplit=1)
        is_path = "/" in source or source.endswith((".yaml", ".yml"))
        path = Path(source).expanduser() if is_path else SHIPPED_FOLDER / f"{source}.yaml"
        if path.stem in known:
            raise ConfigurationError(
                f"Two of the agent's policies are named '{path.stem}'. Rename one of the files."
            )
        known[path.stem] = (path, "".join(address))
    return known
