"""Query the agent's memory, or erase from it. No stack needs to run."""

import argparse
import contextlib
import math
from pathlib import Path
from typing import Any

from edge_vla_common.types.result import Outcome
from edge_vla_tools.cli.arguments import (
    add_model_arguments,
    add_params_argument,
    add_records_argument,
    whole_number,
)
from edge_vla_tools.cli.commands import Needs

_OUTCOMES = [each.value for each in Outcome]


def add_arguments(parser: argparse.ArgumentParser) -> Any:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        action.add_argument("--json", action="store_true", help="print one JSON object")
        action.add_argument(
            "--file", type=Path, help="the memory (default: that of the robot used last)"
        )
        add_model_arguments(action)
        add_params_argument(action)
        return action

    add("status", "show how much is stored")
    ask = add("ask", 'answer a question, such as "what failed today?"')
    ask.add_argument("words", metavar="QUESTION")

    search = add("search", "show where and when a thing was seen")
    wanted = search.add_mutually_exclusive_group(required=True)
    wanted.add_argument("words", metavar="WORDS", nargs="?", help="the thing")
    wanted.add_argument("--picture", metavar="FILE", type=Path, help="a picture of it")
    for each in (ask, search):
        each.add_argument("--crop", metavar="FILE", type=Path, help="save what was seen, as PNG")

    history = add("history", "list goals and calls, the latest first")
    history.add_argument("--outcome", action="append", choices=_OUTCOMES, default=[])
    history.add_argument(
        "--text", default="", help="text to find in the instruction, arguments or message"
    )
    history.add_argument("--trace", metavar="ID", default="", help="one task, with its calls")
    for each in (search, history):
        each.add_argument("--limit", metavar="N", type=whole_number(1, 10**6), default=10)

    forget = add("forget", "erase one thing, old entries, or everything")
    what = forget.add_mutually_exclusive_group(required=True)
    what.add_argument("words", metavar="THING", nargs="?", help="the thing, in plain words")
    what.add_argument("--older-than", metavar="DAYS", type=_days)
    what.add_argument("--everything", action="store_true")
    forget.add_argument("--with-records", action="store_true", help="delete goals' records too")
    add_records_argument(forget)
    add_records_argument(add("import", "add a folder of goal records to the memory"))
    return actions


def needs(arguments: argparse.Namespace) -> Needs:
    forgets_a_thing = arguments.action == "forget" and arguments.words is not None
    return Needs(model=forgets_a_thing or arguments.action in ("ask", "search"))


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.cli.memory_access import run_memory_action

    return run_memory_action(arguments)


def _days(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (days := float(text)) < math.inf:
            return days
    raise argparse.ArgumentTypeError("give a number of days, such as 30 or 0.5")
