"""Run the linters, the type checker and the tests."""

import argparse

from edge_vla_launcher.test_runner.stages import STAGES, run_stages
from edge_vla_tools.cli.commands import Needs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "stages", metavar="STAGE", nargs="*", type=_stage, help=f"only these: {', '.join(STAGES)}"
    )
    parser.add_argument(
        "--package",
        metavar="NAME",
        action="append",
        default=[],
        help="only this package's tests, and no system tests; may be repeated",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="for daily work: lint, types, and the packages' tests that need neither Gazebo nor "
        "PyTorch and are not marked slow",
    )


def needs(arguments: argparse.Namespace) -> Needs:
    runs_nodes = not arguments.quick and not {"packages", "system"}.isdisjoint(stages_of(arguments))
    return Needs(gazebo=runs_nodes, model=runs_nodes)


def run(arguments: argparse.Namespace) -> int:
    """Run the stages in ``arguments.runtime``, which the launcher has set up."""
    return run_stages(arguments.runtime, stages_of(arguments), arguments.package, arguments.quick)


def stages_of(arguments: argparse.Namespace) -> tuple[str, ...]:
    """The stages named on the command line, or else the default ones for its options."""
    if arguments.stages:
        return tuple(arguments.stages)
    if arguments.quick:
        return ("lint", "types", "packages")
    return ("packages", "python310") if arguments.package else STAGES


def _stage(name: str) -> str:
    if name not in STAGES:  # Before Python 3.12, `choices` refuses an empty list.
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(STAGES)}")
    return name
