"""Runs checks side by side, each in a private ROS domain and Gazebo partition."""

import contextlib
import os
import subprocess
import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_vla_bringup.domain import private_domain
from edge_vla_launcher.checks.results import Tally, tally_check, tally_tests
from edge_vla_launcher.steps import end_process_group

_GRACE_S = 20.0  # For an interrupted test to end the stack that it started.


@dataclass(frozen=True)
class Job:
    """One program to run."""

    name: str
    command: Sequence[str | Path]
    folder: Path
    variables: Mapping[str, str]
    """Set on top of this process's own."""
    reports: Path | None = None
    """The folder in which it leaves JUnit reports. None if its exit status is its verdict."""
    may_all_skip: bool = False
    timeout_s: float = 1800.0


class _Running:
    def __init__(self, job: Job, logs: Path, inherited: Mapping[str, str]) -> None:
        self.job = job
        self.inherited = inherited
        self.started = time.monotonic()
        self._log = logs / f"{job.name.replace(' ', '-')}.log"
        for stale in self._reports():
            stale.unlink()
        with self._log.open("wb") as output:
            self.process = subprocess.Popen(
                job.command,
                cwd=job.folder,
                env={**inherited, **job.variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self.started > self.job.timeout_s

    def finish(self) -> Tally:
        timed_out = self.process.poll() is None
        end_process_group(self.process, _GRACE_S)
        job, output = self.job, self._log.read_text(errors="replace")
        if timed_out:
            return tally_check(f"{job.name}: not finished in {job.timeout_s:.0f} s", 1, output)
        status = self.process.returncode
        if job.reports is None:
            return tally_check(job.name, status, output)
        return tally_tests(job.name, status, output, self._reports(), job.may_all_skip)

    def _reports(self) -> list[Path]:
        return sorted(self.job.reports.rglob("*.xml")) if self.job.reports else []


def run_jobs(
    jobs: Sequence[Job], logs: Path, width: int
) -> Generator[tuple[Job, Tally, float], None, None]:
    """Run up to ``width`` at once, and yield each as it ends, with the seconds that it took."""
    waiting = list(jobs)
    running: list[_Running] = []
    with contextlib.ExitStack() as domains:
        free: list[Mapping[str, str]] = []
        for _ in range(width):
            domains.enter_context(private_domain())
            free.append(dict(os.environ))
        try:
            while waiting or running:
                while waiting and free:
                    running.append(_Running(waiting.pop(0), logs, free.pop()))
                time.sleep(0.1)
                for run in [r for r in running if r.process.poll() is not None or r.overdue]:
                    tally = run.finish()
                    running.remove(run)
                    free.append(run.inherited)
                    yield run.job, tally, time.monotonic() - run.started
        finally:
            for run in running:
                end_process_group(run.process, _GRACE_S)
