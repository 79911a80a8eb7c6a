"""Show how instructions are read. It needs no scene and no running stack."""

import argparse
import json
from typing import TYPE_CHECKING

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_tools.cli.arguments import add_interpreter_arguments, add_json_argument
from edge_vla_tools.output import (
    DECLINED,
    SUCCEEDED,
    exit_status_of_error,
    note,
    show,
    worst_status,
)

if TYPE_CHECKING:
    from edge_vla_common.protocols.interpreter import Interpreter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "instructions", metavar="INSTRUCTION", nargs="+", help="each is read separately"
    )
    add_interpreter_arguments(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.cli.readings.options import interpreter_of

    with interpreter_of(arguments) as interpreter:
        return _show_readings(interpreter, arguments)


def _show_readings(interpreter: "Interpreter", arguments: argparse.Namespace) -> int:
    from edge_vla_tools.cli.readings.as_json import parse
    from edge_vla_tools.cli.readings.as_text import outline

    statuses = []
    for instruction in arguments.instructions:
        parsed = parse(interpreter, instruction)
        if "code" in parsed:
            error = EdgeVlaError(ErrorCode[parsed["code"]], parsed["message"])
            statuses.append(exit_status_of_error(error))
        else:
            statuses.append(SUCCEEDED if parsed["outcome"] == "understood" else DECLINED)
        if arguments.json:
            show(json.dumps(parsed))
        elif "code" in parsed:
            note(f"edge-vla: {parsed['message']}")
        else:
            show("\n" * (len(statuses) > 1) + outline(parsed))
    return worst_status(*statuses)
