"""Send an instruction, typed or recorded, to a running stack and follow it. Ctrl-C cancels."""

import argparse
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.result import InstructionResult
from edge_vla_tools.cli.arguments import (
    add_json_argument,
    add_namespace_argument,
    add_path,
    add_speech_arguments,
)
from edge_vla_tools.cli.commands import Needs
from edge_vla_tools.output import Results, note, require_yes, results_of
from edge_vla_tools.speech.installation import require_libraries

if TYPE_CHECKING:
    from edge_vla_tools.speech.transcriber import Transcript


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("instruction", metavar="INSTRUCTION", nargs="?")
    add_path(source, "--audio FILE", "a recording of the instruction, of at most 30 s")
    parser.add_argument("--dry-run", action="store_true", help="plan, but do not move")
    add_speech_arguments(parser)
    add_namespace_argument(parser)
    add_json_argument(parser)


def needs(arguments: argparse.Namespace) -> Needs:
    return Needs(extras=("speech",) if arguments.audio else ())


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.connection import connect, follow_goal

    with results_of([arguments.instruction or ""], arguments.json) as results:
        if arguments.audio:
            _do_recorded(arguments, results)
        else:
            with connect(arguments.namespace) as client:
                results.add(follow_goal(client, arguments.instruction, dry_run=arguments.dry_run))
    return results.exit_status


def _do_recorded(arguments: argparse.Namespace, results: Results) -> None:
    require_libraries()
    from edge_vla_tools.connection import connect, follow_goal
    from edge_vla_tools.speech.audio import read_audio

    samples = read_audio(arguments.audio)  # A bad file fails before PyTorch is imported.
    from edge_vla_tools.speech.transcriber import Transcriber

    heard = Transcriber(arguments.speech_model, arguments.language).transcribe(samples)
    note(f'heard: "{heard.text}"')
    try:
        if heard.doubt and not arguments.dry_run:
            _confirm(heard)
    except EdgeVlaError as error:
        results.add(InstructionResult.of_error(heard.text, error), heard=asdict(heard))
        return
    with connect(arguments.namespace) as client:
        results.add(follow_goal(client, heard.text, dry_run=arguments.dry_run), heard=asdict(heard))


def _confirm(heard: "Transcript") -> None:
    question = f'Did you say "{heard.text}"? I am not sure, because {heard.doubt}.'
    if not (sys.stdin and sys.stdin.isatty()):
        raise EdgeVlaError(
            ErrorCode.NEEDS_CONFIRMATION,
            f"{question} Nothing moved. Record it again, type it, or run this in a terminal.",
        )
    require_yes(question, "nothing moved", remedy="Record it again, or type it.")
