"""One module for each command: its help, its arguments, and `run`.

The launcher parses arguments before the runtime exists, so these modules import only the standard
library until `run` is called.
"""
