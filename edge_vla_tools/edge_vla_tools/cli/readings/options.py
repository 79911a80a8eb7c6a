"""Creates the interpreter that the options of `add_interpreter_arguments` select."""

import argparse

from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_reasoning.interpreters import DEFAULT_INTERPRETER, load_interpreter


def interpreter_of(arguments: argparse.Namespace) -> Interpreter:
    return load_interpreter(arguments.interpreter or DEFAULT_INTERPRETER)
