"""Run the linters, the type checker and the tests. Nothing is written into the checkout."""

import argparse
import contextlib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge_vla_common.errors import InputError
from edge_vla_common.ros.names import RECORDS_VARIABLE, STATE_VARIABLE
from edge_vla_launcher.builds import Build
from edge_vla_launcher.environments import EXTRAS, PYTHON310
from edge_vla_launcher.home import digest
from edge_vla_launcher.jobs import Job, Tally, run_jobs
from edge_vla_launcher.runtime import Runtime
from edge_vla_launcher.sources import source_files
from edge_vla_tools.cli.commands import Needs

STAGES = ("lint", "types", "packages", "python310", "system")

_MAX_PARALLEL_JOBS = 4
_PYTEST = ("-m", "pytest", "-p", "no:cacheprovider", "-v", "--tb=short", "--durations=10")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "stages", metavar="STAGE", nargs="*", type=_stage, help=f"only these: {', '.join(STAGES)}"
    )
    parser.add_argument(
        "--package",
        metavar="NAME",
        action="append",
        default=[],
        help="only this package's tests, and no system tests; may be repeated",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="for daily work: lint, types, and the packages' tests that need neither Gazebo nor "
        "PyTorch and are not marked slow",
    )


def needs(arguments: argparse.Namespace) -> Needs:
    runs_nodes = not arguments.quick and not {"packages", "system"}.isdisjoint(stages_of(arguments))
    return Needs(gazebo=runs_nodes, model=runs_nodes, extras=EXTRAS if runs_nodes else ())


def stages_of(arguments: argparse.Namespace) -> tuple[str, ...]:
    """The stages named on the command line, or else the default ones for its options."""
    if arguments.stages:
        return tuple(arguments.stages)
    if arguments.quick:
        return ("lint", "types", "packages")
    return ("packages", "python310") if arguments.package else STAGES


def _stage(name: str) -> str:
    if name not in STAGES:  # Before Python 3.12, `choices` refuses an empty list.
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(STAGES)}")
    return name


class _JobFactory:
    """Makes the jobs of each stage, for the chosen package folders."""

    def __init__(self, runtime: Runtime, folders: list[Path], scratch: Path, quick: bool) -> None:
        self._runtime, self._folders, self._scratch, self._quick = runtime, folders, scratch, quick
        self._sources, self._python = runtime.sources, runtime.app.python
        self._python_folders = [each for each in folders if not (each / "CMakeLists.txt").exists()]
        self._source_path = ":".join(map(str, _package_folders(runtime)))
        caches = runtime.home.path / "caches"
        self._variables = runtime.variables() | {
            "PYTHONSAFEPATH": "1",  # Tests import the installed packages, not the working folder.
            "PYTHONPYCACHEPREFIX": str(caches / "python"),
            "MYPY_CACHE_DIR": str(caches / "mypy"),
            "HYPOTHESIS_STORAGE_DIRECTORY": str(caches / "hypothesis"),
            "ROS_LOG_DIR": str(scratch / "ros"),
            RECORDS_VARIABLE: str(scratch / "records"),
            STATE_VARIABLE: str(scratch / "state"),
            "PYTHONUNBUFFERED": "1",
        }
        if quick:  # Each core runs a job, so NumPy's extra threads would only compete with those.
            self._variables |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def lint(self) -> list[Job]:
        # Ignore .gitignore. In an installed wheel, one in a parent folder could hide every file.
        ruff_options = ["--no-cache", "--no-respect-gitignore", "--output-format=concise", "."]
        commands = {
            "ruff check": ["ruff", "check", *ruff_options],
            "ruff format": ["ruff", "format", "--check", *ruff_options],
            "import-linter": ["lint-imports", "--no-cache"],
        }
        variables = self._variables | {"PYTHONPATH": self._source_path}
        return [Job(name, command, self._sources, variables) for name, command in commands.items()]

    def types(self) -> list[Job]:
        files = [
            file
            for folder in self._python_folders
            for file in source_files(folder)
            if file.suffix == ".py"
            and file.relative_to(folder).parts[0] not in ("setup.py", "test")
        ]
        variables = self._variables | {"MYPYPATH": self._source_path}
        return [Job("mypy", [self._python, "-m", "mypy", *files], self._sources, variables)]

    def packages(self) -> list[Job]:
        if self._quick:
            return [self._pytest(f"pytest {each.name}", each) for each in self._tested_folders()]
        builds = {build.package: build for build in self._runtime.builds}
        return [
            self._colcon_test(builds[each])
            if each in builds
            else self._pytest(f"pytest {each.name}", each)
            for each in self._folders
            if (each / "test").is_dir()
        ]

    def python310(self) -> list[Job]:
        python = self._runtime.environment(PYTHON310).python
        site_packages = (
            next(self._runtime.app.folder.glob("lib/python3.??")).name + "/site-packages"
        )
        build_folders = [build.folder for build in self._runtime.builds if not build.uses_cmake]
        variables = self._variables | {
            "PYTHONPATH": ":".join(
                f"{folder}/install/lib/{site_packages}" for folder in build_folders
            ),
            "PATH": f"{python.parent}:{self._variables['PATH']}",
            "LD_LIBRARY_PATH": "",
        }
        jobs = [self._pytest(f"python310 {f.name}", f, python) for f in self._tested_folders()]
        return [replace(job, variables=variables, may_all_skip=True) for job in jobs]

    def system(self) -> list[Job]:
        return [replace(self._pytest("system", self._sources, tests="tests"), timeout_s=3600.0)]

    def _tested_folders(self) -> list[Path]:
        return [each for each in self._python_folders if (each / "test").is_dir()]

    def _pytest(
        self, name: str, folder: Path, python: Path | None = None, tests: str = "test"
    ) -> Job:
        reports = self._scratch / name
        options = [f"--junit-xml={reports}/all.xml", *(["--quick"] if self._quick else [])]
        command: list[str | Path] = [python or self._python, *_PYTEST, tests, *options]
        return Job(name, command, folder, self._variables, reports)

    def _colcon_test(self, build: Build) -> Job:
        name = f"colcon test {build.name}"
        command: list[str | Path] = ["colcon", "--log-base", self._scratch / name, "test"]
        command += ["--merge-install", "--event-handlers", "console_direct+"]
        if build.uses_cmake:  # CTest runs the build's copy of the tests, and reports beside it.
            build.copy_sources()
            command += ["--paths", build.source_copy]
            reports = build.folder / "build" / build.name / "test_results"
        else:
            # colcon reads a path as a glob pattern, so it gets a link with a plain name.
            (link := self._scratch / build.name).symlink_to(build.package)
            reports = self._scratch / "colcon" / build.name
            command += ["--paths", link, "--test-result-base", reports]
            command += ["--pytest-args", " -v", " --durations=10"]
        return Job(name, command, build.folder, self._variables, reports)


def run(arguments: argparse.Namespace) -> int:
    """Run the stages in ``arguments.runtime``, which the launcher has set up."""
    runtime, stages, packages = arguments.runtime, stages_of(arguments), arguments.package
    folders = {folder.name: folder for folder in _package_folders(runtime)}
    if unknown := sorted(set(packages) - folders.keys()):
        raise InputError(f"There is no package {unknown[0]!r}. Choose from {', '.join(folders)}.")
    # The largest suites start first, so that no core is left idle while a long job runs last.
    chosen_folders = sorted((folders[name] for name in {*packages} or folders), key=_test_bytes)[
        ::-1
    ]
    logs = runtime.home.logs / f"test-{digest(str(runtime.sources))}"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="edge-vla-test-") as scratch:
        factory = _JobFactory(runtime, chosen_folders, Path(scratch), arguments.quick)
        parallel_stages = (factory.lint, factory.types, factory.packages, factory.python310)
        jobs = [job for stage in parallel_stages if stage.__name__ in stages for job in stage()]
        cores = min(len(os.sched_getaffinity(0)), _MAX_PARALLEL_JOBS)
        total = _run(jobs, runtime.app.python, logs, cores)
        if "system" in stages:  # This stage runs alone, because one stack keeps two cores busy.
            total += _run(factory.system(), runtime.app.python, logs, 1)
    if not total.passed and not total.failures:
        total += Tally(failures=("no test ran",))
    _print_summary(total, logs)
    return 1 if total.failures else 0


def _package_folders(runtime: Runtime) -> list[Path]:
    """The folders of the ROS packages, the launcher and the example packages."""
    examples = sorted(file.parent for file in runtime.sources.glob("examples/*/pyproject.toml"))
    return [*(build.package for build in runtime.builds), runtime.sources / "launcher", *examples]


def _test_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("test/*.py"))


def _run(jobs: Sequence[Job], python: Path, logs: Path, parallel: int) -> Tally:
    total = Tally()
    if jobs:
        print(f"Running {len(jobs)} job(s), with logs in {logs}", flush=True)
    with contextlib.closing(run_jobs(jobs, python, logs, parallel)) as results:
        for job, tally, seconds in results:
            verdict = "FAIL" if tally.failures else "ok"
            print(f"{verdict:4}  {job.name:36} {seconds:4.0f} s  ({tally})", flush=True)
            if job.may_all_skip:  # Print one skip reason for all the Python 3.10 tests.
                reason = "on Python 3.10, which has no ROS, Gazebo or PyTorch"
                tally = replace(tally, skip_reasons=(reason,) * len(tally.skip_reasons))
            total += tally
    return total


def _print_summary(total: Tally, logs: Path) -> None:
    for reason, count in Counter(total.skip_reasons).most_common():
        print(f"Skipped {count}: {reason}")
    for failure in total.failures:
        print(f"\nFAILED {failure}")
    if total.failures:
        print("\nFailed:", *(failure.partition("\n")[0] for failure in total.failures), sep="\n  ")
        print(f"The whole output is in {logs}")
    print(total, flush=True)
