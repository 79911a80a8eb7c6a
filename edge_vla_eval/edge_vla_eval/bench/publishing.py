"""From run folders to ``summary.json``, ``report.html`` and a table on the terminal."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from edge_vla_eval.bench.faults.figures import fault_figures
from edge_vla_eval.bench.folder import read_run, replace_text
from edge_vla_eval.bench.memory import memory_figures
from edge_vla_eval.bench.record import TrialRecord
from edge_vla_eval.bench.report.labels import contender_labels, fraction, seconds
from edge_vla_eval.bench.report.page import render_page
from edge_vla_eval.bench.summary import Tally, caveats, merge, summarise

SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"


def read_runs(folders: Sequence[Path]) -> list[TrialRecord]:
    """The trials of several folders, each once, with the paths of their pictures made absolute."""
    return merge(_located(record, folder) for folder in folders for record in read_run(folder))


def publish(records: Sequence[TrialRecord], out: Path) -> None:
    replace_text(out / SUMMARY_FILE, json.dumps(summarise(records), indent=2) + "\n")
    replace_text(out / REPORT_FILE, render_page(records))


def text_table(records: Sequence[TrialRecord]) -> str:
    rows = [("suite", "condition", "method", "success", "false done", "wrong", "cycle", "floor")]
    labels, notes = contender_labels(records), []
    for (suite, _), of_suite in Tally(records).by_suite().items():
        for condition, of_condition in of_suite.by_condition().items():
            rows += [
                (
                    suite,
                    condition,
                    labels[contender],
                    f"{tally.successes}/{tally.trials}",
                    str(tally.false_done),
                    str(tally.wrong_moves),
                    seconds(tally.median_cycle_s),
                    seconds(tally.median_floor_s),
                )
                for contender, tally in of_condition.by_contender().items()
            ]
        notes += [
            f"{suite}, {labels[contender]}: {line}"
            for contender, tally in of_suite.by_contender().items()
            for line in _remarks(tally)
        ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(lines + notes + caveats(records))


def _remarks(tally: Tally) -> Iterator[str]:
    if tally.kept_still[1]:
        yield f"doable right {fraction(tally.doable)}, kept still {fraction(tally.kept_still)}"
    if faults := fault_figures(tally.records):
        for name in ("recoverable", "others"):
            counts = faults[name]
            right = fraction((counts["successes"], counts["trials"]))
            yield f"{name} right {right}, hangs {counts['hangs']}, not fired {counts['not_fired']}"
        if halts := faults["requested_halts"]:
            yield (
                f"longest stop on request {seconds(halts['max_stop_s'])}, "
                f"from {halts['min_speed_rad_s']:.1f} rad/s or more"
            )
    if memory := memory_figures(tally.records):
        yield f"peak memory of the nodes {memory['peak_total_mb']:.0f} MB"


def _located(record: TrialRecord, folder: Path) -> TrialRecord:
    """A folder from elsewhere must not get this machine's other files into a page."""
    folder = folder.resolve()
    paths = {name: (folder / path).resolve() for name, path in record.pictures.items()}
    inside = {name: str(path) for name, path in paths.items() if path.is_relative_to(folder)}
    return record.model_copy(update={"pictures": inside})
