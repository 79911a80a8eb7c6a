"""Ask the agent's memory, make it forget, or measure it. No stack needs to run."""

import argparse
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edge_vla_tools.cli.arguments import (
    add_model_arguments,
    add_params_argument,
    add_records_argument,
    add_stack_arguments,
    whole_number,
)

_OUTCOMES = ("done", "planned", "question", "refused", "failed", "cancelled")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        action.add_argument("--json", action="store_true", help="print one JSON object")
        if name.startswith("bench"):
            action.add_argument("--seed", metavar="N", type=whole_number(0, 10**8), default=0)
        else:
            action.add_argument("--file", type=Path, help="the memory (default: the agent's)")
            add_model_arguments(action)
            add_params_argument(action)
        return action

    add("status", "tell how much is remembered")
    ask = add("ask", 'answer a question, such as "what failed today?"')
    ask.add_argument("words", metavar="QUESTION")

    search = add("search", "tell where and when a thing was seen")
    wanted = search.add_mutually_exclusive_group(required=True)
    wanted.add_argument("words", metavar="WORDS", nargs="?", help="the thing")
    wanted.add_argument("--picture", metavar="FILE", type=Path, help="a picture of it")
    for each in (ask, search):
        each.add_argument("--crop", metavar="FILE", type=Path, help="save what was seen, as PNG")

    history = add("history", "list goals and calls, the latest first")
    history.add_argument("--outcome", action="append", choices=_OUTCOMES, default=[])
    history.add_argument("--text", default="", help="in the instruction, arguments or message")
    history.add_argument("--trace", metavar="ID", default="", help="one task, with its calls")
    for each in (search, history):
        each.add_argument("--limit", metavar="N", type=whole_number(1, 10**6), default=10)

    forget = add("forget", "erase a thing, what is old, or everything")
    what = forget.add_mutually_exclusive_group(required=True)
    what.add_argument("words", metavar="THING", nargs="?", help="the thing, in plain words")
    what.add_argument("--older-than", metavar="DAYS", type=_days)
    what.add_argument("--everything", action="store_true")
    forget.add_argument("--with-records", action="store_true", help="delete goals' records too")
    add_records_argument(forget)
    add_records_argument(add("import", "take in a folder of records"))

    recall = add("bench-recall", "score recall after twenty tables in the simulator and a restart")
    recall.add_argument("--out", metavar="DIR", type=Path, required=True, help="resumed if there")
    recall.add_argument(
        "--questions", metavar="FILE", type=Path, help="your own tables and questions"
    )
    recall.add_argument("--set", action="append", default=[], help="of questions (default: all)")
    add_stack_arguments(recall)

    speed = add("bench-search", "time the search of synthetic memories")
    speed.add_argument(
        "--sizes", metavar="N", nargs="+", type=whole_number(10, 10**6), default=[10_000, 100_000]
    )
    speed.add_argument("--queries", metavar="N", type=whole_number(1, 1000), default=200)


def needs_model(arguments: argparse.Namespace) -> bool:
    has_thing = arguments.action == "forget" and arguments.words is not None
    return has_thing or arguments.action in ("ask", "search", "bench-recall")


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_tools.cli.output import show

    if arguments.action == "bench-search":
        from edge_vla_eval.studies.memory.search_bench import bench_search

        summary: dict[str, Any] = {
            "results": bench_search(arguments.sizes, arguments.queries, arguments.seed)
        }
    elif arguments.action == "bench-recall":
        from edge_vla_eval.studies.memory import QUESTIONS_FILE
        from edge_vla_eval.studies.memory.recall_bench import bench_recall
        from edge_vla_tools.cli.stack import check_stack, stack_options

        check_stack(options := stack_options(arguments))
        questions = arguments.questions or QUESTIONS_FILE
        summary = bench_recall(arguments.out, options, questions, arguments.set, arguments.seed)
    else:
        from edge_vla_tools.cli.memory_access import use

        return use(arguments)
    show(json.dumps(summary) if arguments.json else _table(summary["results"]))
    return 0


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    lines = [list(rows[0]) if rows else [], *([str(each) for each in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _days(text: str) -> float:
    try:
        if 0 <= (days := float(text)) < math.inf:
            return days
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("give a number of days, such as 30 or 0.5")
