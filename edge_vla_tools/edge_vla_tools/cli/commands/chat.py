"""Talk to a running stack: give instructions, and ask about the table and the past.

With --endpoint, a language model plans the skill calls, and each plan is checked before the first
move. Requests come from standard input, one on each line. Ctrl-C cancels the running one.
"""

import argparse
import contextlib
from pathlib import Path

from edge_vla_tools.cli.arguments import add_namespace_argument, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--endpoint", metavar="URL", help="the planner's server, ending in /v1")
    parser.add_argument(
        "--model",
        dest="planner_model",
        metavar="NAME",
        help="the planner's name on that server, or a served profile (default: the server's own)",
    )
    parser.add_argument(
        "--skills",
        metavar="A,B,...",
        default="",
        help="the only skills that the planner may call (default: all)",
    )
    parser.add_argument(
        "--retries",
        metavar="N",
        type=whole_number(0, 10),
        default=2,
        help="how often the planner may correct a rejected plan (default: 2)",
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=whole_number(1, 3600),
        default=120,
        help="how long the planner may take over one reply (default: 120)",
    )
    parser.add_argument(
        "--approve",
        choices=("all", "stores", "none"),
        default="stores",
        help="which of the planner's plans wait for your yes: all that move or store, those that "
        "change what is stored (the default), or none",
    )
    parser.add_argument(
        "--pictures",
        metavar="DIR",
        type=Path,
        help="where pictures are saved (default: a new temporary folder)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a request")
    add_namespace_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_common.errors import InputError
    from edge_vla_tools.chat.direct import DirectConversation
    from edge_vla_tools.chat.planned import PlannedConversation, PlanningOptions
    from edge_vla_tools.chat.planner_model import PlannerModel, choose_server
    from edge_vla_tools.chat.session import chat

    session_options = (arguments.namespace, arguments.pictures, arguments.json)
    if not arguments.endpoint and arguments.planner_model in (None, "embedded"):
        if arguments.skills or arguments.approve == "all":
            raise InputError("--skills and --approve limit a planner. Give its --endpoint.")
        return chat(DirectConversation(), *session_options)
    server = choose_server(arguments.endpoint or "", arguments.planner_model or "")
    options = PlanningOptions(
        retries=arguments.retries,
        skills=arguments.skills.replace(",", " ").split(),
        approve=arguments.approve,
    )
    with contextlib.closing(PlannerModel(server, arguments.timeout)) as planner:
        return chat(PlannedConversation(planner, options), *session_options)
