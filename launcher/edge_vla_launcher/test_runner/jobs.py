"""Runs test jobs in parallel, each in a private ROS domain and Gazebo partition."""

import subprocess
import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_vla_launcher.sources import SCRIPTS
from edge_vla_launcher.steps import end_process_group
from edge_vla_launcher.test_runner.results import Tally, tally_check, tally_tests

_GRACE_S = 20.0  # Time for an interrupted test to shut down the stack that it started.


@dataclass(frozen=True)
class Job:
    """One run of a linter, the type checker or a test suite.

    Attributes:
        name: Shown in the results, and used as the name of its log.
        command: The program and its arguments.
        folder: Its working directory.
        variables: Its whole environment.
        reports: The folder in which it writes JUnit reports. None if its exit status decides.
        may_all_skip: Whether it passes even if every test is skipped.
        timeout_s: After this time it is ended, and counts as failed.
    """

    name: str
    command: Sequence[str | Path]
    folder: Path
    variables: Mapping[str, str]
    reports: Path | None = None
    may_all_skip: bool = False
    timeout_s: float = 1800.0


class _RunningJob:
    def __init__(self, job: Job, python: Path, logs: Path) -> None:
        self.job = job
        self._started_s = time.monotonic()
        self._log = logs / f"{job.name.replace(' ', '-')}.log"
        for stale in self._reports():
            stale.unlink()
        with self._log.open("wb") as output:
            self.process = subprocess.Popen(
                [python, SCRIPTS / "in_private_domain.py", *job.command],
                cwd=job.folder,
                env=job.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._started_s

    @property
    def is_over(self) -> bool:
        return self.process.poll() is not None or self.elapsed_s > self.job.timeout_s

    def finish(self) -> Tally:
        """End all of the job's processes, and count its results."""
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
    jobs: Sequence[Job], python: Path, logs: Path, parallel: int
) -> Generator[tuple[Job, Tally, float], None, None]:
    """Start the jobs in order, and yield each as it ends, with its results and its seconds.

    Args:
        jobs: What to run.
        python: The runtime's interpreter, which reserves each job's ROS domain.
        logs: The folder for the jobs' output.
        parallel: How many jobs may run at once.
    """
    waiting = list(jobs)
    running: list[_RunningJob] = []
    try:
        while waiting or running:
            while waiting and len(running) < parallel:
                running.append(_RunningJob(waiting.pop(0), python, logs))
            time.sleep(0.1)
            for run in [each for each in running if each.is_over]:
                tally = run.finish()
                running.remove(run)
                yield run.job, tally, run.elapsed_s
    finally:
        for run in running:
            end_process_group(run.process, _GRACE_S)
