"""Serve the reference policy, or measure how a prompt's wording affects a policy."""

import argparse
import contextlib
import os
from pathlib import Path

from edge_vla_eval.options import add_policy_argument, add_run_arguments
from edge_vla_tools.cli.arguments import add_stack_arguments, whole_number
from edge_vla_tools.cli.commands import Needs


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


def needs(arguments: argparse.Namespace) -> Needs:
    return Needs(gazebo=arguments.action == "study", model=True)


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "serve":
        _serve(arguments)
    else:
        from edge_vla_eval.studies.prompting.reporting import run_study

        run_study(arguments)
    return 0


def _add_study_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser, "policy")
    add_policy_argument(parser)
    parser.add_argument(
        "--rewordings", metavar="FILE", type=Path, help="the rewordings of another suite's tasks"
    )
    parser.add_argument(
        "--explorations",
        metavar="N",
        type=whole_number(1, 100),
        default=10,
        help="how many tasks the agent invents for each scene (default: %(default)s)",
    )
    add_stack_arguments(parser)


def _serve(arguments: argparse.Namespace) -> None:
    # Torch reads this on import. Busy-waiting threads would starve a stack on the same machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from edge_vla_eval.reference_policy.loading import load_reference_policy
    from edge_vla_eval.reference_policy.server import address_of, listening

    with listening(load_reference_policy(arguments.robot), arguments.port) as server:
        print(f"ready {address_of(server)}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()
