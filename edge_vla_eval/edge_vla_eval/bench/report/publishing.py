"""Merges benchmark runs, writes their summary and report, and prints their results."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path

from edge_vla_eval.bench.record import TrialRecord
from edge_vla_eval.bench.report import summary
from edge_vla_eval.bench.report.page import render_page
from edge_vla_eval.bench.report.trial_group import Configuration, TrialGroup, configuration_labels
from edge_vla_eval.bench.trial_log import read_trial_log
from edge_vla_eval.harness.figures import fraction, seconds, text_table
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_eval.options import Pace
from edge_vla_tools.output import note, show

SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"

_HEADINGS = ("suite", "condition", "method", "success", "false done", "wrong", "cycle", "reference")
_GROUP_HEADINGS = ("suite", "group", "method", "success", "false done", "wrong", "failures")


def read_runs(folders: Sequence[Path]) -> list[TrialRecord]:
    """Merge runs. For a duplicated trial, keep the first real-time record, or else the first."""
    records_by_key: dict[Hashable, TrialRecord] = {}
    for folder in folders:
        for new in read_trial_log(folder):
            key = (new.suite, new.suite_digest, new.seed, Configuration.of(new), new.key)
            if key not in records_by_key or (
                records_by_key[key].pace is Pace.FAST and new.pace is not Pace.FAST
            ):
                records_by_key[key] = _with_absolute_pictures(new, folder.resolve())
    return list(records_by_key.values())


def write_report(records: Sequence[TrialRecord], out: Path) -> None:
    RunFolder(out).write_json(SUMMARY_FILE, summary.summarise(records))
    RunFolder(out).write_text(REPORT_FILE, render_page(records))


def print_results(records: Sequence[TrialRecord], out: Path) -> None:
    show(results_table(records))
    note(f"Saved {out / REPORT_FILE}")


def results_table(records: Sequence[TrialRecord]) -> str:
    labels = configuration_labels(records)
    rows = [
        (
            suite,
            condition,
            labels[configuration],
            *_count_cells(group),
            seconds(group.median_cycle_s),
            seconds(group.median_reference_s),
        )
        for (suite, _), suite_group in TrialGroup(records).by_suite().items()
        for condition, condition_group in suite_group.by_condition().items()
        for configuration, group in condition_group.by_configuration().items()
    ]
    group_rows = [
        (suite, name, labels[configuration], *_count_cells(part), _listed(part.failure_causes))
        for suite, configuration, group in summary.by_suite_and_configuration(records)
        for name, part in group.by_group().items()
    ]
    tables = [text_table([_HEADINGS, *rows])]
    if group_rows:
        tables += ["", text_table([_GROUP_HEADINGS, *group_rows]), ""]
    remarks = [
        f"{suite}, {labels[configuration]}: {remark}"
        for suite, configuration, group in summary.by_suite_and_configuration(records)
        for remark in _remarks(group)
    ]
    return "\n".join([*tables, *remarks, *summary.caveats(records)])


def _count_cells(group: TrialGroup) -> tuple[str, int, int]:
    return f"{group.successes}/{group.trials}", group.false_done, group.wrong_moves


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in counts.items())


def _remarks(group: TrialGroup) -> Iterator[str]:
    if causes := group.failure_causes:
        yield f"failures by cause: {_listed(causes)}"
    if rejections := group.rejections:
        yield f"rejected draws: {_listed(rejections)}"
    _, tasks_to_decline = group.kept_still
    if tasks_to_decline:
        yield f"doable right {fraction(*group.doable)}, kept still {fraction(*group.kept_still)}"
    if faults := summary.fault_figures(group):
        for name in ("recoverable", "others"):
            counts = faults[name]
            rate = fraction(counts["successes"], counts["trials"])
            yield f"{name} right {rate}, hangs {counts['hangs']}, not fired {counts['not_fired']}"
        if halts := faults["requested_halts"]:
            yield (
                f"longest stop on a request or a node's death {seconds(halts['max_stop_s'])}, "
                f"from {halts['min_speed_rad_s']:.1f} rad/s or more"
            )
    if memory := summary.memory_figures(group):
        yield f"peak memory of the nodes {memory['peak_total_mb']:.0f} MB"


def _with_absolute_pictures(record: TrialRecord, folder: Path) -> TrialRecord:
    """Resolve picture paths. Drop any outside the folder, which could embed private files."""
    paths = {name: (folder / path).resolve() for name, path in record.pictures.items()}
    safe_paths = {name: str(path) for name, path in paths.items() if path.is_relative_to(folder)}
    return record.model_copy(update={"pictures": safe_paths})
