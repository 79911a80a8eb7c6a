"""How far a run has come: a bar on a terminal, and otherwise a line for each trial."""

import sys
import time
from collections.abc import Sequence
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from edge_vla_eval.bench.record import TrialRecord
from edge_vla_tools.cli.output import note


class RunProgress:
    """A context manager. ``earlier`` are the trials of ``total`` that were finished before."""

    def __init__(self, total: int, earlier: Sequence[TrialRecord]) -> None:
        self._total, self._earlier = total, len(earlier)
        self._done = len(earlier)
        self._failed = sum(not each.verdict.success for each in earlier)
        self._started_at = time.monotonic()
        self._on_terminal = sys.stderr.isatty()
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
        )
        self._task = self._bar.add_task("", total=total, completed=self._done)

    def __enter__(self) -> "RunProgress":
        if self._on_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._on_terminal:
            self._bar.stop()

    def tell(self, text: str) -> None:
        if self._on_terminal:
            self._bar.console.print(text, markup=False, highlight=False, emoji=False)
        else:
            note(text)

    def add(self, record: TrialRecord) -> None:
        self._done += 1
        self._failed += not record.verdict.success
        each_s = (time.monotonic() - self._started_at) / (self._done - self._earlier)
        left = timedelta(seconds=round(each_s * (self._total - self._done)))
        state = f"{self._failed} failed, {left} left"
        line = f"{'ok' if record.verdict.success else 'FAILED'}  {record.condition}, "
        line += f"{record.method}: {' '.join(record.task.split())}"
        line += f" ({record.injected.kind})" if record.injected else ""
        line += "".join(f" | {cause.message}" for cause in record.verdict.causes)
        if not self._on_terminal:
            note(f"[{self._done}/{self._total}, {state}] {line}")
            return
        if not record.verdict.success:
            self.tell(line)
        self._bar.update(self._task, completed=self._done, description=state, refresh=True)
