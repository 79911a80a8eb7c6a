"""The portable runtime of one checkout: installs its parts, and composes its environment."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from edge_vla_common.atomic import write_atomically
from edge_vla_common.errors import ConfigurationError
from edge_vla_launcher.builds import CMAKE_TOOLCHAIN, Build
from edge_vla_launcher.environments import (
    APP,
    DEFAULT_MODEL,
    EXTRAS,
    SIM,
    Download,
    Environment,
    Extra,
    Installers,
    activation_variables,
)
from edge_vla_launcher.home import Home, digest, is_ready, mark_ready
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
        self.model_cache = user_variables.get("HF_HUB_CACHE", str(self.home.path / "models"))
        self.app = self.environment(APP)
        self._last_used_file = self.home.builds / f"last-{digest(str(sources))}.json"

    @cached_property
    def builds(self) -> list[Build]:
        return [Build(each, self.home, self.app.folder) for each in package_folders(self.sources)]

    def environment(self, download: Download) -> Environment:
        return Environment(download, self.home, self.sources / "requirements")

    def extra(self, name: str) -> Extra:
        return Extra(name, self.home, self.sources / "requirements", self.app)

    def missing_downloads(self, environments: Iterable[Download]) -> list[Download]:
        """The environments that have no installed version at all.

        An update is not counted. It needs little download or space, as it links cached packages.
        """
        return [
            each
            for each in environments
            if not any(map(is_ready, self.home.environments.glob(f"{each.name}-*")))
        ]

    def require_space(self, downloads: Iterable[Download]) -> None:
        """Raise `ConfigurationError` unless the downloads fit in ``EDGE_VLA_HOME``."""
        stored_elsewhere = [DEFAULT_MODEL] if "HF_HUB_CACHE" in self._user_variables else []
        needed_gb = sum(each.disk_gb for each in downloads if each not in stored_elsewhere)
        with self.home.locked():  # Locking also creates the folder.
            free_gb = shutil.disk_usage(self.home.location).free / 1e9
        if free_gb < needed_gb:
            raise ConfigurationError(
                f"Too little disk space: setting up needs {needed_gb:.1f} GB in "
                f"{self.home.location}, and {free_gb:.1f} GB is free. Free some, or set "
                "EDGE_VLA_HOME to a folder on a larger disk."
            )

    def install(self, downloads: Iterable[Download], extras: Iterable[str] = ()) -> None:
        """Install these environments and extras, and build the packages, unless up to date."""
        environments: list[Environment | Extra] = list(map(self.environment, downloads))
        environments += map(self.extra, extras)
        folders = [each.folder for each in environments] + [each.folder for each in self.builds]
        if not all(map(is_ready, folders)):
            with self.home.locked() as lock:
                self._install_missing(environments, StepRunner(self.home.logs, lock))
                for folder in folders:
                    mark_ready(folder)
                self.home.remove_unused()
        with contextlib.suppress(OSError):  # A complete EDGE_VLA_HOME may be read-only.
            for folder in folders:
                mark_ready(folder)  # Records the use, so that `remove_unused` keeps the folder.
            used_folders = [str(self.app.folder), *(str(build.folder) for build in self.builds)]
            write_atomically(self._last_used_file, json.dumps(used_folders))

    def variables(self) -> dict[str, str]:
        """The environment variables of a process inside the runtime."""
        return self._variables_for(self.app.folder, [build.folder for build in self.builds])

    def last_used_variables(self) -> dict[str, str] | None:
        """The variables of the runtime as it was last installed, or None if that is incomplete."""
        try:
            app, *builds = map(Path, json.loads(self._last_used_file.read_text()))
        except OSError:
            return None
        return self._variables_for(app, builds) if all(map(is_ready, [app, *builds])) else None

    def _install_missing(
        self, environments: Sequence[Environment | Extra], steps: StepRunner
    ) -> None:
        requirements = self.sources / "requirements"
        for environment in environments:
            if not is_ready(environment.folder):
                environment.install(
                    Installers(self.home, requirements, self._user_variables, steps)
                )
        for build in self.builds:
            if not is_ready(build.folder):
                build.run(steps, self._variables_for(self.app.folder, builds=[]))

    def _variables_for(self, app: Path, builds: Sequence[Path]) -> dict[str, str]:
        """The user's variables, adapted to an app environment and to these package builds."""
        variables = without_foreign_settings(self._user_variables)
        variables = with_dds_on_loopback_by_default(with_offline_defaults(variables))
        variables |= activation_variables(app)
        site_packages = next(app.glob("lib/python3.??/site-packages"))
        prefixes = [folder / "install" for folder in builds]
        libraries = [prefix / "lib" for prefix in prefixes if any(prefix.glob("lib/*.so"))]
        python_path = [prefix / site_packages.relative_to(app) for prefix in prefixes]
        python_path += filter(is_ready, (self.extra(name).folder for name in EXTRAS))
        path = [
            entry
            for entry in variables.get("PATH", os.defpath).split(":")
            if not entry.startswith(f"{self.home.environments}/")
        ]
        variables |= {
            "PATH": _joined([app / "bin", *path]),
            "PYTHONPATH": _joined(python_path),
            "PYTHONNOUSERSITE": "1",
            "AMENT_PREFIX_PATH": _joined([*prefixes, app]),
            # Without these two, the ROS wheels restart every Python process to set LD_LIBRARY_PATH.
            "LD_LIBRARY_PATH": _joined([*libraries, *sorted(site_packages.glob("ros_*.libs"))]),
            "_ROS_WHEELS_BOOTSTRAP_COMPLETE": "1",
            # Check message field types as Humble does, or Jazzy corrupts an int in a float field.
            "ROS_PYTHON_CHECK_FIELDS": "1",
            "CMAKE_TOOLCHAIN_FILE": str(CMAKE_TOOLCHAIN),
            "COLCON_EXTENSION_BLOCKLIST": "colcon_core.event_handler.desktop_notification",
            "EDGE_VLA_HOME": str(self.home.location),
            "EDGE_VLA_WORKSPACE": str(self.sources),
            "EDGE_VLA_APP_PREFIX": str(app),
            "HF_HUB_CACHE": self.model_cache,
        }
        variables.setdefault("HF_XET_CACHE", str(self.home.downloads / "xet"))
        if os.access(self.home.path, os.W_OK):
            variables.setdefault("ROS_LOG_DIR", str(self.home.logs / "ros"))
        if is_ready(sim := self.environment(SIM).folder):
            variables["EDGE_VLA_SIM_PREFIX"] = str(sim)
        return variables


def _joined(entries: Iterable[str | Path]) -> str:
    return ":".join(map(str, entries))
