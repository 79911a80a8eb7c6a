"""Interpreters, which turn an instruction into a `TaskSpec` without looking at the scene."""

from edge_vla_common.config.plugins import load_plugin
from edge_vla_common.protocols.interpreter import ENTRY_POINT_GROUP, Interpreter

DEFAULT_INTERPRETER = "grammar"


def load_interpreter(name: str = DEFAULT_INTERPRETER) -> Interpreter:
    """Create the interpreter that is registered under a name, or raise `ConfigurationError`."""
    interpreter: Interpreter = load_plugin(ENTRY_POINT_GROUP, name)()
    return interpreter
