"""The subcommands of ``edge-vla`` that exist only in the launcher."""
