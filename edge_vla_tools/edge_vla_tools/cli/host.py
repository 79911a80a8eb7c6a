"""Identifies the machine, so that messages can point to the right installation guide."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

_JETSON_RELEASE_FILE = Path("/etc/nv_tegra_release")


@dataclass(frozen=True)
class Host:
    """The facts about a machine that decide how Edge-VLA is installed on it."""

    system: str  # Such as "Linux".
    machine: str  # The processor architecture, such as "x86_64".
    glibc: tuple[int, ...] | None  # Its version, or None with another C library.
    l4t_release: int | None  # The major release of Jetson Linux, or None if this isn't a Jetson.

    @classmethod
    def detect(cls) -> "Host":
        library, version = platform.libc_ver()
        glibc = tuple(map(int, re.findall(r"\d+", version))) if library == "glibc" else None
        jetson = _JETSON_RELEASE_FILE.read_text() if _JETSON_RELEASE_FILE.is_file() else ""
        l4t = re.search(r"\bR(\d+)\b", jetson)
        return cls(platform.system(), platform.machine(), glibc, int(l4t[1]) if l4t else None)

    @property
    def install_guide(self) -> str:
        if self.l4t_release is None:
            return "docs/getting-started.md, 'Workstation'"
        if self.l4t_release >= 39:
            return "docs/real-robots.md, 'JetPack 7.2'"
        if self.l4t_release == 36:
            return "docs/real-robots.md, 'JetPack 6'"
        return f"docs/real-robots.md, after replacing L4T {self.l4t_release} with JetPack 6 or 7.2"
