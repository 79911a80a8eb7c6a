"""The subcommands of ``edge-vla``, one in each module.

Any package can add commands, by naming a package of such modules in the entry point group
``edge_vla.commands``. A module's name is the command's name, with ``-`` for ``_``, and its
docstring is the help text. The module defines:

- ``add_arguments(parser)``, which declares the options. A command with sub-actions returns the
  result of ``parser.add_subparsers``, so that other packages can add actions to it.
- ``run(arguments)``, which does the work and returns the exit status.
- Optionally ``needs(arguments)``, which returns the `Needs` that the launcher must install.
- Optionally ``PARENT_COMMAND``, the name of another command. The module is then an action of that
  command, as in ``edge-vla memory bench-recall``.

The launcher parses the command line before any dependency is installed. So a command's module
imports third-party libraries only inside ``run``.
"""

from typing import NamedTuple

ENTRY_POINT_GROUP = "edge_vla.commands"


class Needs(NamedTuple):
    """The optional downloads that a command uses: Gazebo, its ``--model``, and extra wheels."""

    gazebo: bool = False
    model: bool = False
    extras: tuple[str, ...] = ()  # Each is pinned in requirements/NAME.pip.txt.
