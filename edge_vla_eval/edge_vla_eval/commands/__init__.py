"""The subcommands that this package adds to ``edge-vla``.

`edge_vla_tools.cli.commands` describes what each module defines.
"""
