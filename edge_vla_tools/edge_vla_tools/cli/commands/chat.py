"""Talk to a running stack: give instructions, and ask about the table and the past.

With --endpoint, a language model plans the skill calls, and each plan is checked before the first
move. Requests come from standard input, one on each line, and with --listen from the microphone
too. Ctrl-C cancels the running one.
"""

import argparse
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from edge_vla_common.errors import InputError
from edge_vla_tools.cli.arguments import (
    add_json_argument,
    add_namespace_argument,
    add_number,
    add_path,
    add_speech_arguments,
)
from edge_vla_tools.cli.commands import Needs
from edge_vla_tools.speech.installation import require_libraries

if TYPE_CHECKING:
    from edge_vla_tools.chat.terminal import Conversation, Said


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--endpoint", metavar="URL", help="the planner's server, ending in /v1")
    parser.add_argument(
        "--model",
        dest="planner_model",
        metavar="NAME",
        help="the planner's name on that server, or a served profile (default: the server's own)",
    )
    parser.add_argument(
        "--skills", metavar="A,B,...", default="", help="the planner's only skills (default: all)"
    )
    add_number(parser, "--retries N", "how often the planner may fix a rejected plan", 2, (0, 10))
    add_number(parser, "--timeout SECONDS", "the time limit for one planner reply", 120, (1, 3600))
    parser.add_argument(
        "--approve",
        choices=("all", "stores", "none"),
        default="stores",
        help="which of the planner's plans wait for your yes: all that move or store, those that "
        "change what is stored (the default), or none",
    )
    add_path(parser, "--pictures DIR", "where pictures are saved (default: a new temporary folder)")
    parser.add_argument("--listen", action="store_true", help="take spoken requests too")
    add_speech_arguments(parser)
    add_json_argument(parser, "request")
    add_namespace_argument(parser)


def needs(arguments: argparse.Namespace) -> Needs:
    return Needs(extras=("speech",) if arguments.listen else ())


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.chat.session import chat

    with contextlib.ExitStack() as resources:
        conversation = _conversation(arguments, resources)
        speech = _speech(arguments, resources) if arguments.listen else None
        return chat(conversation, arguments.namespace, arguments.pictures, arguments.json, speech)


def _conversation(arguments: argparse.Namespace, resources: contextlib.ExitStack) -> "Conversation":
    from edge_vla_tools.chat.direct import DirectConversation
    from edge_vla_tools.chat.planned import PlannedConversation
    from edge_vla_tools.chat.planner_model import PlannerModel, choose_server

    if not arguments.endpoint and arguments.planner_model in (None, "embedded"):
        if arguments.skills or arguments.approve == "all":
            raise InputError("--skills and --approve apply to a planner. Give its --endpoint.")
        return DirectConversation()
    server = choose_server(arguments.endpoint or "", arguments.planner_model or "")
    skills = arguments.skills.replace(",", " ").split()
    planner = resources.enter_context(contextlib.closing(PlannerModel(server, arguments.timeout)))
    return PlannedConversation(planner, arguments.retries, skills, arguments.approve)


def _speech(
    arguments: argparse.Namespace, resources: contextlib.ExitStack
) -> "Iterator[tuple[Said, float]]":
    require_libraries()
    from edge_vla_tools.speech.audio import microphone

    blocks = resources.enter_context(microphone())  # If there is none, nothing is downloaded.
    from edge_vla_tools.chat.listening import transcribed
    from edge_vla_tools.speech.transcriber import Transcriber

    transcriber = Transcriber(arguments.speech_model, arguments.language)
    transcriber.load()
    return transcribed(blocks, transcriber)
