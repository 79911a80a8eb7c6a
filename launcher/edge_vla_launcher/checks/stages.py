"""The stages of `edge-vla test`. All that they write goes outside the checkout."""

import contextlib
import os
import shutil
import signal
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_common.ros.names import RECORDS_VARIABLE, STATE_VARIABLE
from edge_vla_launcher.builds import Build
from edge_vla_launcher.checks.jobs import Job, run_jobs
from edge_vla_launcher.checks.results import Tally
from edge_vla_launcher.environments import PYTHON310
from edge_vla_launcher.home import digest
from edge_vla_launcher.runtime import Runtime
from edge_vla_launcher.sources import source_files

_MOST_JOBS_AT_ONCE = 4
_PYTEST = ("-m", "pytest", "-p", "no:cacheprovider", "-v", "--tb=short", "--durations=10")


class _Stages:
    def __init__(self, runtime: Runtime, builds: Sequence[Build], scratch: Path) -> None:
        self._runtime = runtime
        self._sources = runtime.sources
        self._python = str(runtime.app.python)
        self._builds = builds
        self._scratch = scratch
        caches = runtime.home.path / "caches"
        self._variables = {
            "PYTHONPYCACHEPREFIX": str(caches / "python"),
            "MYPY_CACHE_DIR": str(caches / "mypy"),
            "HYPOTHESIS_STORAGE_DIRECTORY": str(caches / "hypothesis"),
            "ROS_LOG_DIR": str(scratch / "ros"),
            RECORDS_VARIABLE: str(scratch / "records"),
            STATE_VARIABLE: str(scratch / "state"),
            "PYTHONUNBUFFERED": "1",
        }

    def lint(self) -> list[Job]:
        ruff = [self._python, "-m", "ruff"]
        # Under site-packages, an enclosing .gitignore would otherwise hide every file.
        options = ["--no-cache", "--no-respect-gitignore", "--output-format=concise", "."]
        return [
            self._check("ruff check", [*ruff, "check", *options]),
            self._check("ruff format", [*ruff, "format", "--check", *options]),
        ]

    def types(self) -> list[Job]:
        files = [
            str(file.relative_to(self._sources))
            for build in self._builds
            for file in source_files(build.package)
            if file.suffix == ".py"
            and file.relative_to(build.package).parts[0] not in ("setup.py", "test")
        ]
        path = ":".join(build.name for build in self._runtime.builds if not build.uses_cmake)
        command = [self._python, "-m", "mypy", *files]
        return [Job("mypy", command, self._sources, self._variables | {"MYPYPATH": path})]

    def packages(self) -> list[Job]:
        return [self._colcon_test(build) for build in self._builds]

    def python310(self) -> list[Job]:
        self._runtime.provide([PYTHON310])
        python = self._runtime.environment(PYTHON310).python
        installed = [b for b in self._runtime.builds if not b.uses_cmake]
        site = next(self._runtime.app.folder.glob("lib/python3.??")).name + "/site-packages"
        variables = self._variables | {
            "PYTHONPATH": ":".join(f"{b.folder}/install/lib/{site}" for b in installed),
            "PATH": f"{python.parent}:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": "",
        }
        return [
            Job(
                f"python310 {build.name}",
                [
                    str(python),
                    *_PYTEST,
                    f"--junit-xml={self._scratch}/310/{build.name}/all.xml",
                    "test",
                ],
                build.package,
                variables,
                reports=self._scratch / "310" / build.name,
                may_all_skip=True,
            )
            for build in self._builds
            if not build.uses_cmake
        ]

    def system(self) -> list[Job]:
        reports = self._scratch / "system"
        command = [self._python, *_PYTEST, f"--junit-xml={reports}/all.xml", "tests"]
        return [Job("system", command, self._sources, self._variables, reports, timeout_s=3600.0)]

    def _check(self, name: str, command: Sequence[str | Path]) -> Job:
        return Job(name, command, self._sources, self._variables)

    def _colcon_test(self, build: Build) -> Job:
        name = f"colcon test {build.name}"
        command: list[str | Path] = ["colcon", "--log-base", self._scratch / name, "test"]
        command += ["--merge-install", "--event-handlers", "console_direct+"]
        if build.uses_cmake:  # CTest runs what was configured, and reports into the build.
            build.copy_sources()
            command += ["--paths", build.copy]
            reports = build.folder / "build" / build.name / "test_results"
        else:
            # colcon takes a path for a pattern, so it is given a link with a plain name.
            (link := self._scratch / build.name).symlink_to(build.package)
            reports = self._scratch / "colcon" / build.name
            command += ["--paths", link, "--test-result-base", reports]
            command += ["--pytest-args", " -v", " --durations=10"]
        return Job(name, command, build.folder, self._variables, reports)


def run_stages(stages: Collection[str], packages: Collection[str]) -> int:
    """Run the stages on these packages, or on all if none is named, and return the exit status."""
    if "EDGE_VLA_APP_PREFIX" not in os.environ:
        raise ConfigurationError(
            "The tests run in the portable runtime: use ./edge-vla test in the checkout. To test "
            "a workspace that is built on ROS, use colcon test."
        )
    runtime = Runtime(Path(os.environ["EDGE_VLA_WORKSPACE"]), os.environ)
    names = [build.name for build in runtime.builds]
    if unknown := sorted(set(packages) - set(names)):
        raise InputError(f"There is no package {unknown[0]!r}. Choose from {', '.join(names)}.")
    runtime.provide()
    logs = runtime.home.logs / f"test-{digest(str(runtime.sources))}"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="edge-vla-test-") as scratch:
        builds = [build for build in runtime.builds if not packages or build.name in packages]
        maker = _Stages(runtime, builds, Path(scratch))
        makers = (maker.lint, maker.types, maker.packages, maker.python310)
        jobs = [job for make in makers if make.__name__ in stages for job in make()]
        total = _run(jobs, logs, min(len(os.sched_getaffinity(0)), _MOST_JOBS_AT_ONCE))
        if "system" in stages:  # Alone: one stack takes two cores.
            total += _run(maker.system(), logs, 1)
    if not total.passed and not total.failures:
        total += Tally(failures=("no test ran",))
    _report(total, logs)
    return 1 if total.failures else 0


def _run(jobs: Sequence[Job], logs: Path, width: int) -> Tally:
    total = Tally()
    if jobs:
        print(f"Running {len(jobs)} job(s), with logs in {logs}", flush=True)
    with contextlib.closing(run_jobs(jobs, logs, width)) as results:
        for job, tally, seconds in results:
            verdict = "FAIL" if tally.failures else "ok"
            print(f"{verdict:4}  {job.name:36} {seconds:4.0f} s  ({tally})", flush=True)
            # Without ROS, skipping is the rule and its reasons say nothing.
            reasons = ("on Python 3.10, which has no ROS, Gazebo or PyTorch",) * len(
                tally.skip_reasons
            )
            total += Tally(tally.passed, tally.failures, reasons) if job.may_all_skip else tally
    return total


def _report(total: Tally, logs: Path) -> None:
    for reason, count in Counter(total.skip_reasons).most_common():
        print(f"Skipped {count}: {reason}")
    for failure in total.failures:
        print(f"\nFAILED {failure}")
    if total.failures:
        print("\nFailed:", *(failure.partition("\n")[0] for failure in total.failures), sep="\n  ")
        print(f"The whole output is in {logs}")
    print(total, flush=True)
