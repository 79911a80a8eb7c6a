"""Record a policy's trajectories in Gazebo, or score judges against the simulator's truth."""

import argparse
from pathlib import Path

from edge_vla_tools.cli.arguments import (
    add_model_arguments,
    add_params_argument,
    add_stack_arguments,
    whole_number,
)

_JUDGES = ("geometric", "last_frame", "last_frame_examples", "video", "video_examples")
_MAX_COUNT = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    _add_record_arguments(
        actions.add_parser("record", help="run a policy, and label each try by the simulator")
    )
    _add_score_arguments(
        actions.add_parser("score", help="have judges label recorded tries, with no simulator")
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "record":
        from edge_vla_eval.studies.success_detectors.recording import record

        record(arguments)
    else:
        from edge_vla_eval.studies.success_detectors.panel import score

        score(arguments)
    return 0


def _add_record_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite",
        metavar="SUITE",
        nargs="?",
        default="policy",
        help="a built-in suite or scene, a scene file or a folder of them (default: %(default)s)",
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="give it again to resume"
    )
    parser.add_argument(
        "--count",
        metavar="N",
        type=whole_number(1, _MAX_COUNT),
        default=120,
        help="trajectories (default: %(default)s)",
    )
    parser.add_argument(
        "--faults",
        metavar="PERCENT",
        type=whole_number(0, 100),
        default=50,
        help="how many of them get an injected fault (default: %(default)s)",
    )
    parser.add_argument(
        "--condition",
        metavar="C",
        action="append",
        help="as for `edge-vla bench`; give it again to draw among several (default: position)",
    )
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="of every draw (default: %(default)s)"
    )
    parser.add_argument(
        "--policy",
        metavar="NAME",
        default="",
        help="one of the agent's policies, whose server runs (default: start the reference policy)",
    )
    parser.add_argument("--fast", action="store_true", help="run faster than real time")
    add_stack_arguments(parser)


def _add_score_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", metavar="DIR", type=Path, nargs="+", help="folders of recorded trajectories"
    )
    parser.add_argument(
        "--judge",
        action="append",
        choices=(*_JUDGES, "all"),
        help="give it again for more (default: geometric); the others need a generative --model",
    )
    parser.add_argument(
        "--examples",
        metavar="DIR",
        type=Path,
        help="where examples come from (default: the first of the trajectories); none is scored",
    )
    parser.add_argument(
        "--limit",
        metavar="N",
        type=whole_number(1, _MAX_COUNT),
        help="score only so many, drawn at random with a fixed seed",
    )
    parser.add_argument(
        "--json", action="store_true", help="print the figures and every mistake as one object"
    )
    add_model_arguments(parser)
    add_params_argument(parser)
