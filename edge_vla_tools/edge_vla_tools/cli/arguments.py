"""Command-line options that several commands share. It imports only the standard library."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from edge_vla_tools.speech.installation import DEFAULT_MODEL, DOWNLOAD_MB, LANGUAGES


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="PROFILE",
        help="a name from `edge-vla model list`, or a profile's path (default: embedded)",
    )
    parser.add_argument("--endpoint", metavar="URL", help="the model's server, ending in /v1")


def add_interpreter_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "--interpreter",
        metavar="NAME",
        help="grammar, model, fallback or a plug-in (default: the one that suits the model)",
    )


def add_params_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--params",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="a ROS 2 parameter file; of several, the last wins",
    )


def add_stack_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of every command that starts the stack."""
    add_model_arguments(parser)
    add_params_argument(parser)
    parser.add_argument(
        "--robot", metavar="PROFILE", help="a robot profile's name or path (default: ur5)"
    )
    parser.add_argument(
        "--planner", metavar="NAME", help="roboplan or moveit (default: the one that is installed)"
    )
    parser.add_argument("--rules", metavar="FILE", help="a file of the site's safety rules")
    parser.add_argument("--manual", metavar="PATH", help="the site's manual: a file or a folder")


def add_scene_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scene", metavar="SCENE", help="a built-in scene's name, or a scene file")
    parser.add_argument("--gui", action="store_true", help="open Gazebo's window")


def check_scene(arguments: argparse.Namespace) -> None:
    """Refuse a bad scene file before the stack's modules are imported, which takes a second."""
    if arguments.scene is not None:
        from edge_vla_sim.worlds.scene_file import load_scene

        load_scene(arguments.scene)


def add_speech_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--speech-model",
        metavar="MODEL",
        default=DEFAULT_MODEL,
        help=f"{', '.join(DOWNLOAD_MB)}, or a Whisper's folder (default: {DEFAULT_MODEL})",
    )
    parser.add_argument(
        "--language", choices=LANGUAGES, help="the spoken language (default: detect it)"
    )


def add_namespace_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="", help="the stack's ROS namespace")


def add_records_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--records",
        metavar="DIR",
        default="",
        help="the agent's folder of records (default: $EDGE_VLA_RECORDS, or else "
        "~/.local/state/edge-vla/records)",
    )


def add_json_argument(parser: argparse.ArgumentParser, each: str = "instruction") -> None:
    parser.add_argument("--json", action="store_true", help=f"print a JSON object for each {each}")


def add_path(
    parser: argparse._ActionsContainer, usage: str, help_text: str, default: str | None = None
) -> None:
    """Add an option that takes a path. ``usage`` is its name and placeholder: ``--out DIR``."""
    option, metavar = usage.split()
    help_text += f" (default: {default})" if default else ""
    parser.add_argument(option, metavar=metavar, type=Path, default=default, help=help_text)


def add_number(
    parser: argparse.ArgumentParser,
    usage: str,
    help_text: str,
    default: int,
    bounds: tuple[int, int],
) -> None:
    """Add an option that takes a whole number within the inclusive bounds, as `add_path` does."""
    (option, metavar), number = usage.split(), whole_number(*bounds)
    help_text += f" (default: {default})"
    parser.add_argument(option, metavar=metavar, type=number, default=default, help=help_text)


def whole_number(minimum: int, maximum: int) -> Callable[[str], int]:
    """An argparse ``type`` that accepts the integers from ``minimum`` to ``maximum``, inclusive."""

    def parse(text: str) -> int:
        if not (re.fullmatch(r"[0-9]{1,9}", text) and minimum <= int(text) <= maximum):
            raise argparse.ArgumentTypeError(f"give a whole number from {minimum} to {maximum}")
        return int(text)

    return parse
