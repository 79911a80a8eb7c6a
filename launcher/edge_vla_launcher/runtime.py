"""The portable runtime of one checkout: installs its parts, and composes its environment."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from edge_vla_common.atomic import write_atomically
from edge_vla_common.errors import ConfigurationError
from edge_vla_launcher.builds import CMAKE_TOOLCHAIN, Build
from edge_vla_launcher.downloads import APP, DEFAULT_MODEL, SIM, Download
from edge_vla_launcher.environments import Environment, activation_variables
from edge_vla_launcher.home import Home, digest, is_ready, mark_ready
from edge_vla_launcher.installers import Installers
from edge_vla_launcher.sources import package_folders
from edge_vla_launcher.steps import StepRunner
from edge_vla_launcher.variables import (
    with_dds_on_loopback_by_default,
    with_offline_defaults,
    without_foreign_settings,
)


class Runtime:
    """The environments and package builds that the workspace in ``sources`` runs on."""

    def __init__(self, sources: Path, user_variables: Mapping[str, str]) -> None:
        self.sources = sources
        self.home = Home(user_variables)
        self._user_variables = user_variables
        self.model_cache = _model_cache(self.home, user_variables)
        self.app = self.environment(APP)
        self.builds = [
            Build(package, self.home, self.app.folder) for package in package_folders(sources)
        ]

    def environment(self, download: Download) -> Environment:
        return Environment(download, self.home, self.sources / "requirements")

    def missing_downloads(self, environments: Iterable[Download]) -> list[Download]:
        """Those environments of which no version is installed.

        A new version of an installed environment is nearly free: it hard-links cached packages.
        """
        return [
            each
            for each in environments
            if not any(map(is_ready, self.home.environments.glob(f"{each.name}-*")))
        ]

    def require_space(self, downloads: Iterable[Download]) -> None:
        """Raise `ConfigurationError` unless the downloads fit in ``EDGE_VLA_HOME``."""
        elsewhere = [DEFAULT_MODEL] if "HF_HUB_CACHE" in self._user_variables else []
        needed_gb = sum(each.disk_gb for each in downloads if each not in elsewhere)
        with self.home.locked():  # Locking also creates the folder.
            free_gb = shutil.disk_usage(self.home.location).free / 1e9
        if free_gb < needed_gb:
            raise ConfigurationError(
                f"Too little disk space: setting up needs {needed_gb:.1f} GB in "
                f"{self.home.location}, and {free_gb:.1f} GB is free. Free some, or set "
                "EDGE_VLA_HOME to a folder on a larger disk."
            )

    def install(self, downloads: Iterable[Download]) -> None:
        """Install these environments and build the packages, skipping whatever is up to date."""
        environments = list(map(self.environment, downloads))
        folders = [each.folder for each in environments] + [each.folder for each in self.builds]
        if not all(map(is_ready, folders)):
            with self.home.locked() as lock:
                self._install_missing(environments, StepRunner(self.home.logs, lock))
                for folder in folders:
                    mark_ready(folder)
                self.home.remove_unused()
        with contextlib.suppress(OSError):  # A complete EDGE_VLA_HOME may be read-only.
            for folder in folders:
                mark_ready(folder)
            used = [str(self.app.folder), *(str(build.folder) for build in self.builds)]
            write_atomically(_last_used_file(self.home, self.sources), json.dumps(used))

    def variables(self) -> dict[str, str]:
        """The environment variables of a process inside the runtime."""
        builds = [build.folder for build in self.builds]
        return _variables(self.sources, self._user_variables, self.app.folder, builds)

    def _install_missing(self, environments: Sequence[Environment], steps: StepRunner) -> None:
        installers = Installers(self.home, self.sources / "requirements", self._user_variables)
        for environment in environments:
            if not is_ready(environment.folder):
                installers.install(steps)
                environment.install(installers, steps)
        variables = _variables(self.sources, self._user_variables, self.app.folder, builds=[])
        for build in self.builds:
            if not is_ready(build.folder):
                build.run(steps, variables)


def last_used_variables(sources: Path, variables: Mapping[str, str]) -> dict[str, str] | None:
    """The variables of the runtime that these sources last used, or None if it is incomplete."""
    try:
        folders = list(map(Path, json.loads(_last_used_file(Home(variables), sources).read_text())))
    except OSError:
        return None
    app, *builds = folders
    return _variables(sources, variables, app, builds) if all(map(is_ready, folders)) else None


def _last_used_file(home: Home, sources: Path) -> Path:
    return home.builds / f"last-{digest(str(sources))}.json"


def _model_cache(home: Home, user_variables: Mapping[str, str]) -> str:
    return user_variables.get("HF_HUB_CACHE", str(home.path / "models"))


def _variables(
    sources: Path, user_variables: Mapping[str, str], app: Path, builds: Sequence[Path]
) -> dict[str, str]:
    """The user's variables, adapted to the app environment and these package builds."""
    home = Home(user_variables)
    variables = without_foreign_settings(user_variables)
    variables = with_dds_on_loopback_by_default(with_offline_defaults(variables))
    variables |= activation_variables(app)
    site = next(app.glob("lib/python3.??/site-packages"))
    prefixes = [folder / "install" for folder in builds]
    libraries = [prefix / "lib" for prefix in prefixes if any(prefix.glob("lib/*.so"))]
    path = [
        entry
        for entry in variables.get("PATH", os.defpath).split(":")
        if not entry.startswith(f"{home.environments}/")
    ]
    variables |= {
        "PATH": _joined([app / "bin", *path]),
        "PYTHONPATH": _joined(prefix / site.relative_to(app) for prefix in prefixes),
        "PYTHONNOUSERSITE": "1",
        "AMENT_PREFIX_PATH": _joined([*prefixes, app]),
        # Without these two, the ROS wheels restart every Python process to set LD_LIBRARY_PATH.
        "LD_LIBRARY_PATH": _joined([*libraries, *sorted(site.glob("ros_*.libs"))]),
        "_ROS_WHEELS_BOOTSTRAP_COMPLETE": "1",
        # Without this check, Jazzy sends an int in a float field as garbage. Humble always checks.
        "ROS_PYTHON_CHECK_FIELDS": "1",
        "CMAKE_TOOLCHAIN_FILE": str(CMAKE_TOOLCHAIN),
        "COLCON_EXTENSION_BLOCKLIST": "colcon_core.event_handler.desktop_notification",
        "EDGE_VLA_HOME": str(home.location),
        "EDGE_VLA_WORKSPACE": str(sources),
        "EDGE_VLA_APP_PREFIX": str(app),
        "HF_HUB_CACHE": _model_cache(home, user_variables),
    }
    variables.setdefault("HF_XET_CACHE", str(home.downloads / "xet"))
    if os.access(home.path, os.W_OK):
        variables.setdefault("ROS_LOG_DIR", str(home.logs / "ros"))
    if is_ready(sim := Environment(SIM, home, sources / "requirements").folder):
        variables["EDGE_VLA_SIM_PREFIX"] = str(sim)
    return variables


def _joined(entries: Iterable[str | Path]) -> str:
    return ":".join(map(str, entries))
