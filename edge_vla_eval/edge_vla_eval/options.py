"""Command-line options that the evaluation commands share, and the values that they take.

The launcher imports this before anything is installed, so it uses only the standard library.
"""

import argparse
from enum import Enum
from pathlib import Path

DEFAULT_SUITE = "rt2-sim24"
HOUSEHOLD_SUITE = "household"
ALL_CONDITIONS = "all"
EDGE_VLA, SINGLE_SHOT = METHODS = ("edge-vla", "single-shot")
FAST_REAL_TIME_FACTOR = 4.0
"""Gazebo's speed limit with ``--fast``, as a multiple of real time."""


class Pace(str, Enum):
    """When a trial's goal is sent, and how fast the simulator runs.

    Attributes:
        IDLE: In real time, once the stack has finished preparing for the new scene.
        AT_ONCE: In real time, as soon as the new scene appears.
        FAST: Faster than real time and with warm caches, so no cycle time is recorded.
    """

    IDLE = "idle"
    AT_ONCE = "at-once"
    FAST = "fast"


def add_run_arguments(parser: argparse.ArgumentParser, default_suite: str) -> None:
    """Add the suite, ``--out`` and ``--seed``, for a command that runs trials."""
    parser.add_argument(
        "suite",
        metavar="SUITE",
        nargs="?",
        default=default_suite,
        help="a built-in suite or scene, a scene file or a folder of them (default: %(default)s)",
    )
    add_out_argument(parser)
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="the random seed (default: %(default)s)"
    )


def add_out_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="the results folder; reuse to resume"
    )


def add_policy_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        metavar="NAME",
        default="",
        help="a policy in the agent's parameters, whose server is already running "
        "(default: start the reference policy)",
    )
