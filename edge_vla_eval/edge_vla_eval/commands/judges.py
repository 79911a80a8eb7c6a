"""Record a policy's trajectories in Gazebo, or score success detectors on them."""

import argparse
from pathlib import Path

from edge_vla_eval.options import add_policy_argument, add_run_arguments
from edge_vla_tools.cli.arguments import (
    add_model_arguments,
    add_number,
    add_params_argument,
    add_stack_arguments,
    whole_number,
)
from edge_vla_tools.cli.commands import Needs

_DETECTORS = ("geometric", "last_frame", "last_frame_examples", "video", "video_examples")
_MAX_COUNT = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    record = actions.add_parser("record", help="run a policy, and label each trial by ground truth")
    _add_record_arguments(record)
    score = actions.add_parser("score", help="run success detectors on recorded trajectories")
    _add_score_arguments(score)


def needs(arguments: argparse.Namespace) -> Needs:
    is_recording = arguments.action == "record"
    return Needs(
        gazebo=is_recording, model=is_recording or arguments.model not in (None, "embedded")
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "record":
        from edge_vla_eval.studies.success_detectors.recording import record

        record(arguments)
    else:
        from edge_vla_eval.studies.success_detectors.scoring import score

        score(arguments)
    return 0


def _add_record_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser, "policy")
    add_policy_argument(parser)
    add_number(parser, "--count N", "how many trajectories to record", 120, (1, _MAX_COUNT))
    add_number(
        parser, "--faults PERCENT", "the percentage of trajectories to perturb", 50, (0, 100)
    )
    parser.add_argument(
        "--condition",
        metavar="C",
        action="append",
        help="as for `edge-vla bench`; repeat it to choose at random (default: position)",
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
        choices=(*_DETECTORS, "all"),
        help="a success detector; may be repeated (default: geometric); the others need a "
        "generative --model",
    )
    parser.add_argument(
        "--examples",
        metavar="DIR",
        type=Path,
        help="few-shot examples, which are not scored (default: the first trajectories)",
    )
    parser.add_argument(
        "--limit",
        metavar="N",
        type=whole_number(1, _MAX_COUNT),
        help="score only N trajectories, drawn at random with a fixed seed",
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="print the scores and every misclassified trajectory as JSON",
    )
    add_model_arguments(parser)
    add_params_argument(parser)
