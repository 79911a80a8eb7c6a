"""Check the installation and the model, and say how to fix what is wrong."""

import argparse

from edge_vla_tools.cli.arguments import add_model_arguments
from edge_vla_tools.cli.commands import Needs
from edge_vla_tools.output import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)


def needs(arguments: argparse.Namespace) -> Needs:
    return Needs(gazebo=True, model=True)


def run(arguments: argparse.Namespace) -> int:
    """Print each finding. The exit status is 1 if any check failed."""
    from edge_vla_tools.cli.diagnosis import diagnose

    failures = 0
    for finding in diagnose(arguments.model or "embedded", arguments.endpoint or ""):
        verdict = {True: "ok", False: "FAIL", None: "note"}[finding.passed]
        show(f"{verdict:4}  {finding.name}: {finding.detail}")
        failures += finding.passed is False
    show(f"{failures} check(s) failed." if failures else "No check failed.")
    return 1 if failures else 0
