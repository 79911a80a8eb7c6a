"""Shows a benchmark's progress: a bar on a terminal, or else one line for each trial."""

import sys
import time
from collections.abc import Iterable, Sequence
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from edge_vla_eval.bench.record import TrialRecord
from edge_vla_tools.output import note


def show_progress(new: Iterable[TrialRecord], earlier: Sequence[TrialRecord], total: int) -> None:
    """Consume ``new`` and report each trial. ``earlier`` were finished before a resume."""
    failed = sum(not record.verdict.success for record in earlier)
    started_at, on_terminal = time.monotonic(), sys.stderr.isatty()
    columns = (BarColumn(), MofNCompleteColumn(), "{task.description}")
    console = Console(stderr=True, quiet=not on_terminal)
    with Progress(*columns, console=console, auto_refresh=False, disable=not on_terminal) as bar:
        task = bar.add_task("", total=total, completed=len(earlier))
        for count, record in enumerate(new, 1):
            done, failed = len(earlier) + count, failed + (not record.verdict.success)
            left_s = (time.monotonic() - started_at) / count * (total - done)
            state = f"{failed} failed, {timedelta(seconds=round(left_s))} left"
            bar.update(task, completed=done, description=state, refresh=True)
            if not on_terminal:
                note(f"[{done}/{total}, {state}] {_describe(record)}")
            elif not record.verdict.success:
                note(_describe(record))


def _describe(record: TrialRecord) -> str:
    line = f"{'ok' if record.verdict.success else 'FAILED'}  {record.condition}, "
    line += f"{record.method}: {' '.join(record.task.split())}"
    line += f" ({record.injected.kind})" if record.injected else ""
    return line + "".join(f" | {cause.message}" for cause in record.verdict.causes)
