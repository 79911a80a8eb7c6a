"""Score what the agent recalls after twenty simulated scenes and a restart."""

import argparse
import json
from pathlib import Path

from edge_vla_eval.options import add_out_argument
from edge_vla_tools.cli.arguments import add_stack_arguments, whole_number
from edge_vla_tools.cli.commands import Needs

PARENT_COMMAND = "memory"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_out_argument(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--seed", metavar="N", type=whole_number(0, 10**8), default=0)
    parser.add_argument("--questions", metavar="FILE", type=Path, help="your scenes and questions")
    parser.add_argument("--set", action="append", default=[], help="a question set (default: all)")
    add_stack_arguments(parser)


def needs(_: argparse.Namespace) -> Needs:
    return Needs(gazebo=True, model=True)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_eval.harness.figures import dict_table
    from edge_vla_eval.studies.memory.recall_bench import DEFAULT_QUESTIONS, bench_recall
    from edge_vla_tools.output import show
    from edge_vla_tools.stack import check_stack, stack_options

    check_stack(options := stack_options(arguments))
    questions = arguments.questions or DEFAULT_QUESTIONS
    summary = bench_recall(arguments.out, options, questions, arguments.set, arguments.seed)
    show(json.dumps(summary) if arguments.json else dict_table(summary["results"]))
    return 0
