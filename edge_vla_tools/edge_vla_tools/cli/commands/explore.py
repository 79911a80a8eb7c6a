"""Have a running stack make up tasks, try them with a policy, and remember which words worked."""

import argparse
import json

from edge_vla_tools.cli.arguments import add_namespace_argument, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--count",
        metavar="N",
        type=whole_number(1, 100),
        default=5,
        help="how many tasks (default: %(default)s)",
    )
    parser.add_argument(
        "--policy", metavar="NAME", default="", help="one of the agent's (default: its first)"
    )
    parser.add_argument("--seed", metavar="N", type=int, help="of the draws (default: new ones)")
    parser.add_argument("--dry-run", action="store_true", help="list the tasks, but do not move")
    add_namespace_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.cli.connection import connect, interrupted_by_termination
    from edge_vla_tools.cli.output import exit_status, note, show

    heard = [""]

    def hear(activity: str) -> None:
        if activity != heard[-1]:
            heard.append(activity)
            note(activity)

    asked = {name: getattr(arguments, name) for name in ("count", "policy", "seed")}
    with interrupted_by_termination(), connect(arguments.namespace) as client:
        call = client.start_call("explore", asked, dry_run=arguments.dry_run, on_progress=hear)
        try:
            result = call.result()
        except KeyboardInterrupt:
            call.cancel()
            note("Cancelling.")
            result = call.result()
    if arguments.json:
        show(json.dumps(result.to_json()))
    else:
        for task in result.output.get("tasks", ()):
            label = {True: "succeeded", False: "failed", None: "not tried"}[task["succeeded"]]
            reason = f"  ({task['reason']})" if task["succeeded"] is False else ""
            show(f"{label:11}{task['instruction']}{reason}")
        code = "" if result.ok else f" ({result.code.name})"
        show(f"{result.outcome.value}{code}: {result.message}")
    return exit_status(result.outcome, result.code)
