"""Merge benchmark runs and shards into one page that compares their models and methods."""

import argparse
from pathlib import Path

_DEFAULT_OUT = Path("edge-vla-report")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", metavar="DIR", type=Path, nargs="+", help="a folder that `edge-vla bench` wrote"
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help=f"where report.html and summary.json go (default: the only DIR, or {_DEFAULT_OUT})",
    )


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_common.errors import InputError
    from edge_vla_eval.bench.report.publishing import print_results, read_runs, write_report

    records = read_runs(arguments.runs)
    if not records:
        raise InputError("No trial has finished there yet. Run `edge-vla bench` first.")
    out = arguments.out or (arguments.runs[0] if len(arguments.runs) == 1 else _DEFAULT_OUT)
    write_report(records, out)
    print_results(records, out)
    return 0
