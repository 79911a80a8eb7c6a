"""Have a running stack generate tasks, try them with a policy, and remember the good prompts."""

import argparse
import json

from edge_vla_tools.cli.arguments import (
    add_namespace_argument,
    add_number,
)
from edge_vla_tools.output import exit_status, note, outcome_line, show, without_repeats


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_number(parser, "--count N", "how many tasks", 5, (1, 100))
    parser.add_argument(
        "--policy", metavar="NAME", default="", help="a configured policy (default: the first)"
    )
    parser.add_argument("--seed", metavar="N", type=int, help="the random seed (default: new)")
    parser.add_argument("--dry-run", action="store_true", help="list the tasks, but do not move")
    add_namespace_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.connection import connect, wait_or_cancel

    skill_arguments = {name: getattr(arguments, name) for name in ("count", "policy", "seed")}
    with connect(arguments.namespace) as client:
        call = client.start_call(
            "explore", skill_arguments, dry_run=arguments.dry_run, on_progress=without_repeats(note)
        )
        result = wait_or_cancel(call)
    if arguments.json:
        show(json.dumps(result.to_json()))
    else:
        for task in result.output.get("tasks", ()):
            label = {True: "succeeded", False: "failed", None: "not tried"}[task["succeeded"]]
            reason = f"  ({task['reason']})" if task["succeeded"] is False else ""
            show(f"{label:11}{task['instruction']}{reason}")
        show(outcome_line(result.outcome.value, result.code.name, result.message))
    return exit_status(result.outcome, result.code)
