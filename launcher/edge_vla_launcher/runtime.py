"""The portable runtime of one checkout: what it lacks, making that, and its variables."""

import contextlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from edge_vla_launcher import variables as rules
from edge_vla_launcher.builds import CMAKE_TOOLCHAIN, Build
from edge_vla_launcher.environments import (
    APP,
    SIM,
    Environment,
    Recipe,
    activation_variables,
)
from edge_vla_launcher.home import Home, digest, is_ready, mark_ready
from edge_vla_launcher.installers import Installers
from edge_vla_launcher.sources import package_folders
from edge_vla_launcher.steps import Steps, say

_BUILD_DISK_GB = 0.1


class Runtime:
    """The environments and builds that belong to these sources."""

    def __init__(self, sources: Path, variables: Mapping[str, str]) -> None:
        self.sources = sources
        self.home = Home(variables)
        self._user_variables = variables
        self.installers = Installers(self.home, sources / "requirements", variables)
        self.app = self.environment(APP)
        self.builds = [
            Build(package, self.home, self.app.folder) for package in package_folders(sources)
        ]

    def environment(self, recipe: Recipe) -> Environment:
        return Environment(recipe, self.home, self.sources / "requirements")

    def has_environments(self, recipes: Iterable[Recipe]) -> bool:
        """Whether `provide` would download nothing."""
        return all(is_ready(part.folder) for part in (self.app, *map(self.environment, recipes)))

    def provide(self, recipes: Iterable[Recipe] = ()) -> None:
        """Make whatever is missing of the app environment, the builds and these environments."""
        environments = [self.app, *map(self.environment, recipes)]
        folders = [part.folder for part in environments] + [part.folder for part in self.builds]
        if not all(map(is_ready, folders)):
            with self.home.locked() as lock:
                self._make_missing(environments, Steps(self.home.logs, lock))
                for folder in folders:
                    mark_ready(folder)
                self.home.remove_unused()
        with contextlib.suppress(OSError):  # A home that is complete may be read-only.
            for folder in folders:
                mark_ready(folder)
            names = [str(self.app.folder), *(str(build.folder) for build in self.builds)]
            record = _last_used(self.home, self.sources)
            draft = record.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(names))
            draft.replace(record)

    def variables(self) -> dict[str, str]:
        """The environment of a process inside the runtime."""
        builds = [build.folder for build in self.builds]
        return _variables(self.sources, self._user_variables, self.app.folder, builds)

    def _make_missing(self, environments: Sequence[Environment], steps: Steps) -> None:
        missing = [part for part in environments if not is_ready(part.folder)]
        # Environments are hard links into the downloads, so a second one of a kind is nearly free.
        new = [
            part.recipe
            for part in missing
            if not any(map(is_ready, self.home.environments.glob(f"{part.recipe.name}-*")))
        ]
        self.home.require_space(_BUILD_DISK_GB + sum(recipe.disk_gb for recipe in new))
        if new:
            say(
                f"Setting up in {self.home.location}, once: about "
                f"{sum(recipe.download_gb for recipe in new):.1f} GB to download and "
                f"{sum(recipe.disk_gb for recipe in new):.0f} GB on disk."
            )
        for environment in missing:
            self.installers.provide(steps)
            environment.install(self.installers, steps)
        for build in self.builds:
            if not is_ready(build.folder):
                build.run(
                    steps, _variables(self.sources, self._user_variables, self.app.folder, [])
                )


def last_used_variables(sources: Path, variables: Mapping[str, str]) -> dict[str, str] | None:
    """The environment of the runtime that these sources last used, if that is still whole."""
    try:
        app, *builds = map(Path, json.loads(_last_used(Home(variables), sources).read_text()))
    except (OSError, ValueError):
        return None
    return (
        _variables(sources, variables, app, builds) if all(map(is_ready, [app, *builds])) else None
    )


def _last_used(home: Home, sources: Path) -> Path:
    return home.builds / f"last-{digest(str(sources))}.json"


def _variables(
    sources: Path, user_variables: Mapping[str, str], app: Path, builds: Sequence[Path]
) -> dict[str, str]:
    home = Home(user_variables)
    variables = rules.without_foreign_settings(user_variables)
    variables = rules.with_dds_on_loopback_by_default(rules.with_quiet_defaults(variables))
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
        "PYTHONPATH": _joined(
            [*(prefix / site.relative_to(app) for prefix in prefixes), sources / "launcher"]
        ),
        "PYTHONNOUSERSITE": "1",
        "AMENT_PREFIX_PATH": _joined([*prefixes, app]),
        # Told that this is done, the ROS wheels do not restart every Python to do it.
        "LD_LIBRARY_PATH": _joined([*libraries, *sorted(site.glob("ros_*.libs"))]),
        "_ROS_WHEELS_BOOTSTRAP_COMPLETE": "1",
        # Without it, Jazzy sends an int in a float field as garbage. Humble always checks.
        "ROS_PYTHON_CHECK_FIELDS": "1",
        "CMAKE_TOOLCHAIN_FILE": str(CMAKE_TOOLCHAIN),
        "COLCON_EXTENSION_BLOCKLIST": "colcon_core.event_handler.desktop_notification",
        "EDGE_VLA_HOME": str(home.location),
        "EDGE_VLA_WORKSPACE": str(sources),
        "EDGE_VLA_APP_PREFIX": str(app),
    }
    variables.setdefault("HF_HUB_CACHE", str(home.path / "models"))
    variables.setdefault("HF_XET_CACHE", str(home.downloads / "xet"))
    if os.access(home.path, os.W_OK):
        variables.setdefault("ROS_LOG_DIR", str(home.logs / "ros"))
    if is_ready(sim := Environment(SIM, home, sources / "requirements").folder):
        variables["EDGE_VLA_SIM_PREFIX"] = str(sim)
    return variables


def _joined(entries: Iterable[str | Path]) -> str:
    return ":".join(map(str, entries))
