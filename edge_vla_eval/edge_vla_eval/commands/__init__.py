"""The subcommands that this package adds to ``edge-vla``.

Like all command modules, they import only the standard library until `run` is called.
"""
