"""One run: each part in turn, stored as soon as it is known."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.ros import names
from edge_vla_description.profile import load_robot_profile
from edge_vla_eval.bench.folder import replace_text
from edge_vla_eval.bench.identity import describe_hardware
from edge_vla_eval.studies.speed.perceiving import time_perception
from edge_vla_eval.studies.speed.reasoning import time_reasoning
from edge_vla_eval.studies.speed.record import SpeedReport
from edge_vla_eval.studies.speed.table_text import describe
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_reasoning.factory import describe_model
from edge_vla_tools.cli.diagnosis import check_gazebo
from edge_vla_tools.cli.output import FAILED, SUCCEEDED, note, show
from edge_vla_tools.cli.stack import NODE_PARAMETERS, check_stack, stack_options

REPORT_FILE = "speed.json"


def measure_speed(arguments: argparse.Namespace) -> int:
    """Measure, print and store. The status is a failure only if the model could not be timed."""
    options = stack_options(arguments)
    check_stack(options)
    parameters = validate_parameters(options, NODE_PARAMETERS)
    reasoning, folder = parameters[names.REASONING_NODE], arguments.out
    profile = load_model_profile(reasoning.model)
    report = SpeedReport(model=describe_model(reasoning), hardware=describe_hardware())
    # The reasoning node has this too, and torch reads it when it loads.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    with _output_to_errors():
        with _part(report, "perception", folder):
            report.perception = time_perception()
        # Before this process loads the model: a small machine has no room for two.
        if reason := _why_no_stack(arguments.stack):
            report.skipped["stack"] = reason
        else:
            with _part(report, "stack", folder):
                _measure_stack(report, options, parameters[names.CONTROL_NODE].robot, folder)
        with _part(report, "reasoning", folder):
            report.reasoning = time_reasoning(reasoning)
        if profile.vision:
            report.skipped["baseline"] = "It applies to the embedded model only."
        elif not report.reasoning:
            report.skipped["baseline"] = "There is no reasoning time to compare it with."
        else:
            with _part(report, "baseline", folder):
                from edge_vla_eval.studies.speed.baseline import time_baseline

                report.baseline = time_baseline(profile.embedded)
    _store(report, folder)
    show(report.model_dump_json() if arguments.json else describe(report))
    note(f"Saved {folder / REPORT_FILE}")
    return SUCCEEDED if report.reasoning else FAILED


def _why_no_stack(wanted: bool) -> str:
    if not wanted:
        return "--no-stack was given."
    gazebo = check_gazebo(os.environ, "")
    return "" if gazebo.passed else f"It needs Gazebo. {gazebo.detail}".strip()


def _measure_stack(report: SpeedReport, options: StackOptions, robot: str, folder: Path) -> None:
    from edge_vla_eval.studies.speed.running import measure_stack

    report.stack = measure_stack(options, load_robot_profile(robot), folder / "logs")


@contextmanager
def _part(report: SpeedReport, name: str, folder: Path) -> Iterator[None]:
    """A part that fails is skipped with its cause, and the others are still measured."""
    report.skipped[name] = "The run was interrupted."
    _store(report, folder)
    note(f"Measuring: {name}.")
    try:
        yield
    except EdgeVlaError as error:
        report.skipped[name] = error.message
    except ImportError as error:
        report.skipped[name] = f"It needs a library that does not load here: {error}."
    else:
        del report.skipped[name]


def _store(report: SpeedReport, folder: Path) -> None:
    replace_text(folder / REPORT_FILE, report.model_dump_json(indent=2) + "\n")


@contextmanager
def _output_to_errors() -> Iterator[None]:
    """Standard output is for the figures alone, and native libraries print there too."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
