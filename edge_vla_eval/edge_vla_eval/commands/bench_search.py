"""Time searches of the agent's memory, filled with synthetic observations."""

import argparse
import json

from edge_vla_tools.cli.arguments import whole_number

PARENT_COMMAND = "memory"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--seed", metavar="N", type=whole_number(0, 10**8), default=0)
    parser.add_argument(
        "--sizes", metavar="N", nargs="+", type=whole_number(10, 10**6), default=[10_000, 100_000]
    )
    parser.add_argument("--queries", metavar="N", type=whole_number(1, 1000), default=200)


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_eval.harness.figures import dict_table
    from edge_vla_eval.studies.memory.search_bench import bench_search
    from edge_vla_tools.output import show

    results = bench_search(arguments.sizes, arguments.queries, arguments.seed)
    show(json.dumps({"results": results}) if arguments.json else dict_table(results))
    return 0
