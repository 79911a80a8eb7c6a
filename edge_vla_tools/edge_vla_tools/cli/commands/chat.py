"""Talk to a running stack: give instructions, and ask about the table and the past.

With --endpoint, a language model plans the skill calls, and each plan is checked before the first
move. Requests come from standard input, one on each line. Ctrl-C cancels the running one.
"""

import argparse
import contextlib

from edge_vla_common.errors import InputError
from edge_vla_tools.cli.arguments import (
    add_json_argument,
    add_namespace_argument,
    add_number,
    add_path,
)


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
    add_json_argument(parser, "request")
    add_namespace_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.chat.direct import DirectConversation
    from edge_vla_tools.chat.planned import PlannedConversation
    from edge_vla_tools.chat.planner_model import PlannerModel, choose_server
    from edge_vla_tools.chat.session import chat

    session_options = (arguments.namespace, arguments.pictures, arguments.json)
    if not arguments.endpoint and arguments.planner_model in (None, "embedded"):
        if arguments.skills or arguments.approve == "all":
            raise InputError("--skills and --approve apply to a planner. Give its --endpoint.")
        return chat(DirectConversation(), *session_options)
    server = choose_server(arguments.endpoint or "", arguments.planner_model or "")
    skills = arguments.skills.replace(",", " ").split()
    with contextlib.closing(PlannerModel(server, arguments.timeout)) as planner:
        conversation = PlannedConversation(planner, arguments.retries, skills, arguments.approve)
        return chat(conversation, *session_options)
