"""Run all checks and tests."""

import argparse

STAGES = ("lint", "types", "packages", "python310", "system")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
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


def run(arguments: argparse.Namespace) -> int:
    """Run the stages, and end with one line of counts."""
    from edge_vla_launcher.checks.stages import run_stages

    default = ("packages", "python310") if arguments.package else STAGES
    return run_stages(arguments.stages or default, arguments.package)


def _stage(name: str) -> str:
    if name not in STAGES:  # Before Python 3.12, `choices` refuses an empty list.
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(STAGES)}")
    return name
