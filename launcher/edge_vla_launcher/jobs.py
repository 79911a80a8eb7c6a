"""Runs the jobs of ``edge-vla test``, each in a private ROS domain, and counts their results."""

import threading
import time
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from edge_vla_launcher.sources import SCRIPTS
from edge_vla_launcher.steps import process_group

_GRACE_S = 20.0  # Time for an interrupted test to shut down the stack that it started.
_SHOWN_LINES = 60
_PYTEST_FOUND_NO_TEST = 5


@dataclass(frozen=True)
class Job:
    """One run of a linter, the type checker or a test suite."""

    name: str  # Shown in the results, and used as the name of its log.
    command: Sequence[str | Path]
    folder: Path  # Its working directory.
    variables: Mapping[str, str]  # Its whole environment.
    reports: Path | None = None  # Where it writes JUnit reports. None if its exit status decides.
    may_all_skip: bool = False  # Whether it passes even if every test is skipped.
    timeout_s: float = 1800.0

    def report_files(self) -> list[Path]:
        return sorted(self.reports.rglob("*.xml")) if self.reports else []


@dataclass(frozen=True)
class Tally:
    """Counts of tests, with a description of each failure."""

    passed: int = 0
    failures: tuple[str, ...] = ()
    skip_reasons: tuple[str, ...] = ()

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.passed + other.passed,
            self.failures + other.failures,
            self.skip_reasons + other.skip_reasons,
        )

    def __str__(self) -> str:
        return (
            f"{self.passed} passed, {len(self.failures)} failed, {len(self.skip_reasons)} skipped"
        )


def run_jobs(
    jobs: Sequence[Job], python: Path, logs: Path, parallel: int
) -> Generator[tuple[Job, Tally, float], None, None]:
    """Run ``parallel`` jobs at a time. As each ends, yield it with its tally and duration in s.

    ``python`` is the runtime's interpreter. Closing the generator ends the running jobs.
    """
    stop_requested = threading.Event()

    def run(job: Job) -> tuple[Job, Tally, float]:
        started_s, log = time.monotonic(), logs / f"{job.name.replace(' ', '-')}.log"
        for old_report in job.report_files():
            old_report.unlink()
        command = [python, SCRIPTS / "in_private_domain.py", *job.command]
        with process_group(command, job.variables, job.folder, log, grace_s=_GRACE_S) as process:
            while process.poll() is None and time.monotonic() - started_s < job.timeout_s:
                if stop_requested.wait(0.1):
                    break
            status = process.poll()
        tally = _tally(job, status, log.read_text(errors="replace"))
        return job, tally, time.monotonic() - started_s

    pool = ThreadPoolExecutor(parallel)
    try:
        yield from (each.result() for each in as_completed([pool.submit(run, job) for job in jobs]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop_requested.set()
        pool.shutdown()


def _tally(job: Job, status: int | None, output: str) -> Tally:
    """Count a job's tests from its reports, because a job can exit with 0 without running any.

    A linter counts as one test. ``status`` is the exit status, or None after a timeout.
    """
    name, tally = job.name, Tally()
    if status is None:
        return _failure(f"{name}: not finished in {job.timeout_s:.0f} s", output)
    if job.reports is None:
        return Tally(passed=1) if status == 0 else _failure(name, output)
    for report in job.report_files():
        try:
            cases = list(ElementTree.parse(report).iter("testcase"))
        except ElementTree.ParseError:
            return _failure(f"{name}: its report is unreadable", output)
        tally = sum((_tally_case(name, case) for case in cases), tally)
    if tally.failures:
        return tally
    if status not in (0, _PYTEST_FOUND_NO_TEST):
        return tally + _failure(f"{name}: exit status {status}", output)
    if not tally.passed and not (job.may_all_skip and tally.skip_reasons):
        return tally + _failure(f"{name}: no test ran", output)
    return tally


def _tally_case(job_name: str, case: ElementTree.Element) -> Tally:
    for problem in (*case.findall("failure"), *case.findall("error")):
        name = f"{job_name}: {case.get('classname', '')}::{case.get('name', '')}"
        return _failure(name, problem.text or problem.get("message", ""))
    for skip in case.findall("skipped"):
        is_module_skip = skip.get("message") == "collection skipped"
        text = (skip.text or "").rpartition("Skipped: ")[2].rstrip("'\")")
        return Tally(skip_reasons=(text if is_module_skip else skip.get("message", ""),))
    return Tally(passed=1)


def _failure(title: str, detail: str) -> Tally:
    lines = detail.rstrip().splitlines()[-_SHOWN_LINES:]
    return Tally(failures=("\n".join([title, *(f"    {line[:300]}" for line in lines)]),))
