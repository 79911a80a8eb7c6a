"""Runs each part of ``edge-vla speed`` in turn, and saves the figures after each."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager

from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.ros import names
from edge_vla_eval.harness.hardware import describe_hardware
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_eval.studies.speed.component_timing import time_perception, time_reasoning
from edge_vla_eval.studies.speed.report import SpeedReport, format_report
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_reasoning.factory import describe_model
from edge_vla_tools.cli.diagnosis import check_gazebo
from edge_vla_tools.output import FAILED, SUCCEEDED, note, reserved_stdout, show
from edge_vla_tools.stack import NODE_PARAMETERS, check_stack, stack_options

REPORT_FILE = "speed.json"


def measure_speed(arguments: argparse.Namespace) -> int:
    """Return the exit status, which is a failure only if the model could not be timed."""
    options = stack_options(arguments)
    check_stack(options)
    reasoning = validate_parameters(options, NODE_PARAMETERS)[names.REASONING_NODE]
    folder = RunFolder(arguments.out)
    profile = load_model_profile(reasoning.model)
    report = SpeedReport(model=describe_model(reasoning), hardware=describe_hardware())
    # The same setting as in the reasoning node. Torch reads it on import.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    with reserved_stdout():
        with _measuring(report, "perception", folder):
            report.perception = time_perception()
        # Time the stack before loading the model here, as two copies of it may not fit in RAM.
        if reason := _stack_skip_reason(arguments.stack):
            report.skipped["stack"] = reason
        else:
            with _measuring(report, "stack", folder):
                from edge_vla_eval.studies.speed.stack_timing import measure_stack

                report.stack = measure_stack(options, folder)
        with _measuring(report, "reasoning", folder):
            report.reasoning = time_reasoning(reasoning)
        if profile.vision:
            report.skipped["baseline"] = "It applies to the embedded model only."
        elif not report.reasoning:
            report.skipped["baseline"] = "There is no reasoning time to compare it with."
        else:
            with _measuring(report, "baseline", folder):
                from edge_vla_eval.studies.speed.baseline import time_baseline

                report.baseline = time_baseline(profile.embedded)
    folder.write_json(REPORT_FILE, report.model_dump(mode="json"))
    show(report.model_dump_json() if arguments.json else format_report(report))
    note(f"Saved {arguments.out / REPORT_FILE}")
    return SUCCEEDED if report.reasoning else FAILED


def _stack_skip_reason(is_requested: bool) -> str:
    if not is_requested:
        return "--no-stack was given."
    gazebo = check_gazebo(os.environ, "")
    return "" if gazebo.passed else f"It needs Gazebo. {gazebo.detail}".strip()


@contextmanager
def _measuring(report: SpeedReport, name: str, folder: RunFolder) -> Iterator[None]:
    """Record a part that fails as skipped, with the cause, so that the other parts still run."""
    report.skipped[name] = "The run was interrupted."  # Saved first, in case the process is killed.
    folder.write_json(REPORT_FILE, report.model_dump(mode="json"))
    note(f"Measuring: {name}.")
    try:
        yield
    except EdgeVlaError as error:
        report.skipped[name] = error.message
    except ImportError as error:
        report.skipped[name] = f"It needs a library that does not load here: {error}."
    else:
        del report.skipped[name]
