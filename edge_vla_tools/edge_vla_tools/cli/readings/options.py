"""Creates the interpreter that the options of `add_interpreter_arguments` select."""

import argparse
from contextlib import AbstractContextManager

from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_reasoning.factory import open_interpreter
from edge_vla_reasoning.parameters import ReasoningParameters


def interpreter_of(arguments: argparse.Namespace) -> AbstractContextManager[Interpreter]:
    options = {name: getattr(arguments, name) for name in ("model", "endpoint", "interpreter")}
    return open_interpreter(ReasoningParameters(**{k: v for k, v in options.items() if v}))
