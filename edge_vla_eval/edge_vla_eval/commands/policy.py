"""Serve the reference policy, or measure how the wording of its prompts bears on it."""

import argparse
import contextlib
import os
from pathlib import Path

from edge_vla_tools.cli.arguments import add_stack_arguments, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    serve = actions.add_parser("serve", help="serve the reference policy on loopback")
    serve.add_argument(
        "--port", type=whole_number(0, 65535), default=8000, help="0 for any (default: 8000)"
    )
    serve.add_argument("--robot", default="ur5", metavar="PROFILE", help="default: ur5")
    _add_study_arguments(
        actions.add_parser(
            "study", help="try tasks as written, reworded, with examples and after exploration"
        )
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "serve":
        _serve(arguments)
    else:
        from edge_vla_eval.studies.prompting.reporting import run_study

        run_study(arguments)
    return 0


def _add_study_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite",
        metavar="SUITE",
        nargs="?",
        default="policy",
        help="a built-in suite, or a folder of two or more scene files (default: %(default)s)",
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="give it again to resume"
    )
    parser.add_argument(
        "--rewordings", metavar="FILE", type=Path, help="for a suite other than the default"
    )
    parser.add_argument(
        "--explorations",
        metavar="N",
        type=whole_number(1, 100),
        default=10,
        help="tasks to make up for each table (default: %(default)s)",
    )
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="of those tasks (default: %(default)s)"
    )
    parser.add_argument(
        "--policy",
        metavar="NAME",
        default="",
        help="one of the agent's policies, whose server runs (default: start the reference policy)",
    )
    add_stack_arguments(parser)


def _serve(arguments: argparse.Namespace) -> None:
    # Torch reads this as it loads. Threads that spin would starve a stack on the same machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from edge_vla_eval.reference_policy.loading import load_reference
    from edge_vla_eval.reference_policy.server import address_of, listening

    with listening(load_reference(arguments.robot), arguments.port) as server:
        print(f"ready {address_of(server)}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()
