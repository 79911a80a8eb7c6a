"""Counts tests from their JUnit reports, because a run can exit with 0 and have run nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

_SHOWN_LINES = 60
_PYTEST_FOUND_NO_TEST = 5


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


def tally_check(name: str, status: int, output: str) -> Tally:
    """Count a run of a linter or the type checker as one test."""
    return Tally(passed=1) if status == 0 else _failure(name, output)


def tally_tests(
    name: str, status: int, output: str, reports: Iterable[Path], may_all_skip: bool
) -> Tally:
    """Count a test run. A run that crashed, or in which no test ran, counts as a failure."""
    tally = Tally()
    for report in reports:
        try:
            cases = list(ElementTree.parse(report).iter("testcase"))
        except ElementTree.ParseError:
            return _failure(f"{name}: its report is unreadable", output)
        tally = sum((_tally_case(name, case) for case in cases), tally)
    if tally.failures:
        return tally
    if status not in (0, _PYTEST_FOUND_NO_TEST):
        return tally + _failure(f"{name}: exit status {status}", output)
    if not tally.passed and not (may_all_skip and tally.skip_reasons):
        return tally + _failure(f"{name}: no test ran", output)
    return tally


def _tally_case(run: str, case: ElementTree.Element) -> Tally:
    for problem in (*case.findall("failure"), *case.findall("error")):
        name = f"{run}: {case.get('classname', '')}::{case.get('name', '')}"
        return _failure(name, problem.text or problem.get("message", ""))
    for skip in case.findall("skipped"):
        whole_module = skip.get("message") == "collection skipped"
        text = (skip.text or "").rpartition("Skipped: ")[2].rstrip("'\")")
        return Tally(skip_reasons=(text if whole_module else skip.get("message", ""),))
    return Tally(passed=1)


def _failure(title: str, detail: str) -> Tally:
    lines = detail.rstrip().splitlines()[-_SHOWN_LINES:]
    return Tally(failures=("\n".join([title, *(f"    {line[:300]}" for line in lines)]),))
