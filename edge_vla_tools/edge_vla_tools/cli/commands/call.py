"""Call one skill of a running stack, or list them all. Ctrl-C cancels."""

import argparse
import json

from edge_vla_tools.cli.arguments import add_namespace_argument
from edge_vla_tools.output import exit_status, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("skill", metavar="SKILL", nargs="?", help="leave out to list the skills")
    parser.add_argument(
        "skill_arguments", metavar="ARGUMENTS", nargs="?", default="", help="a JSON object"
    )
    parser.add_argument("--dry-run", action="store_true", help="check, but change nothing")
    parser.add_argument(
        "--json", action="store_true", help="print the whole result, or the schemas"
    )
    add_namespace_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_agent.skills.arguments import arguments_from_json
    from edge_vla_tools.connection import connect

    skill_arguments = arguments_from_json(arguments.skill_arguments)
    with connect(arguments.namespace) as client:
        if arguments.skill is None:
            for each in client.list_skills():
                line = f"{each.name} {json.dumps(each.example)}\n    {each.description}"
                show(each.model_dump_json() if arguments.json else line)
            return 0
        result = client.call(arguments.skill, skill_arguments, dry_run=arguments.dry_run)
    line = f"{result.outcome.value}: {result.message}"
    show(json.dumps(result.to_json()) if arguments.json else line)
    return exit_status(result.outcome, result.code)
