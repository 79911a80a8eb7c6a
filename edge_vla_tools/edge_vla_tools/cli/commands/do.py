"""Send an instruction to a running stack and follow it. Ctrl-C cancels."""

import argparse

from edge_vla_tools.cli.arguments import add_json_argument, add_namespace_argument
from edge_vla_tools.output import results_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("instruction", metavar="INSTRUCTION")
    parser.add_argument("--dry-run", action="store_true", help="plan, but do not move")
    add_namespace_argument(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.connection import connect, follow_goal

    with (
        results_of([arguments.instruction], arguments.json) as results,
        connect(arguments.namespace) as client,
    ):
        results.add(follow_goal(client, arguments.instruction, dry_run=arguments.dry_run))
    return results.exit_status
