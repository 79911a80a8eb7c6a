"""What kind of machine this is, and whether the portable runtime can run on it."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from edge_vla_common.errors import ConfigurationError

# The ROS wheels need this much, and the conda pins are solved to need no more.
OLDEST_GLIBC = (2, 28)


@dataclass(frozen=True)
class Host:
    """The facts that decide how Edge-VLA is installed."""

    system: str
    machine: str
    glibc: tuple[int, ...] | None
    l4t_release: int | None
    """The major release of Jetson Linux, on a Jetson."""

    @classmethod
    def detect(cls) -> "Host":
        return cls(platform.system(), platform.machine(), _glibc(), _l4t_release())

    @property
    def install_guide(self) -> str:
        if self.l4t_release is None:
            return "docs/getting-started.md, 'Workstation'"
        if self.l4t_release >= 39:
            return "docs/real-robots.md, 'JetPack 7.2'"
        if self.l4t_release == 36:
            return "docs/real-robots.md, 'JetPack 6'"
        return f"docs/real-robots.md, after replacing L4T {self.l4t_release} with JetPack 6 or 7.2"

    def require_portable_runtime(self) -> None:
        """Raise unless the pinned binaries can run here."""
        if (self.system, self.machine) != ("Linux", "x86_64"):
            raise ConfigurationError(
                f"The portable runtime needs x86-64 Linux, and this is {self.system} on "
                f"{self.machine}. Build and source the workspace on ROS 2 Humble instead: see "
                f"{self.install_guide}."
            )
        if self.glibc is None or self.glibc < OLDEST_GLIBC:
            found = ".".join(map(str, self.glibc)) if self.glibc else "another C library"
            raise ConfigurationError(
                f"The portable runtime needs glibc {'.'.join(map(str, OLDEST_GLIBC))} or later, "
                f"and this machine has {found}. Use a later distribution, such as Ubuntu 22.04, "
                "or a container of one."
            )


def _glibc() -> tuple[int, ...] | None:
    try:
        found = re.match(r"glibc (\d+)\.(\d+)", os.confstr("CS_GNU_LIBC_VERSION") or "")
    except (AttributeError, OSError, ValueError):
        return None
    return tuple(map(int, found.groups())) if found else None


def _l4t_release() -> int | None:
    try:
        found = re.search(r"\bR(\d+)\b", Path("/etc/nv_tegra_release").read_text(errors="replace"))
    except OSError:
        return None
    return int(found[1]) if found else None
