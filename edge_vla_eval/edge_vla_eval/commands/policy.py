"""Serve the reference policy, or measure how a prompt's wording affects a policy."""

import argparse
import os
from pathlib import Path

from edge_vla_eval.options import add_policy_argument, add_run_arguments
from edge_vla_tools.cli.arguments import add_number, add_stack_arguments
from edge_vla_tools.cli.commands import Needs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    serve = actions.add_parser("serve", help="serve the reference policy on loopback")
    add_number(serve, "--port PORT", "the TCP port, or 0 for any free one", 8000, (0, 65535))
    serve.add_argument("--robot", default="ur5", metavar="PROFILE", help="default: ur5")

    study = actions.add_parser(
        "study", help="try tasks as written, reworded, with examples and after exploration"
    )
    add_run_arguments(study, "policy")
    add_policy_argument(study)
    study.add_argument(
        "--rewordings", metavar="FILE", type=Path, help="the rewordings of another suite's tasks"
    )
    add_number(
        study, "--explorations N", "how many tasks the agent invents for each scene", 10, (1, 100)
    )
    add_stack_arguments(study)


def needs(arguments: argparse.Namespace) -> Needs:
    return Needs(gazebo=arguments.action == "study", model=True)


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "serve":
        # Torch reads this on import. Busy-waiting threads would starve a stack on this machine.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        from edge_vla_eval.reference_policy.server import serve_until_interrupted

        serve_until_interrupted(arguments.robot, arguments.port)
    else:
        from edge_vla_eval.studies.prompting.reporting import run_study

        run_study(arguments)
    return 0
