"""Merge benchmark runs and shards into one page that compares their models and methods."""

import argparse
from pathlib import Path

_MERGED = Path("edge-vla-report")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", metavar="DIR", type=Path, nargs="+", help="a folder that `edge-vla bench` wrote"
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help=f"where report.html and summary.json go (default: the only DIR, or else {_MERGED})",
    )


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_common.errors import InputError
    from edge_vla_eval.bench.publishing import REPORT_FILE, publish, read_runs, text_table
    from edge_vla_tools.cli.output import note

    records = read_runs(arguments.runs)
    if not records:
        raise InputError("No trial has finished there yet. Run `edge-vla bench` first.")
    out = arguments.out or (arguments.runs[0] if len(arguments.runs) == 1 else _MERGED)
    publish(records, out)
    print(text_table(records))
    note(f"Saved {out / REPORT_FILE}")
    return 0
