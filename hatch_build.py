"""The Hatch build hook that puts the whole workspace into the wheel and the source archive."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_FILES = (
    *("LICENSE", "README.md", "CHANGELOG.md", "colcon.meta", "edge-vla"),
    *(".importlinter", "conftest.py", "mypy.ini", "pytest.ini", "ruff.toml"),  # `edge-vla test`
)
_FOLDERS = ("docker", "docs", "examples", "launcher", "models", "requirements", "tests")


class WorkspaceHook(BuildHookInterface):
    """Lists the files, following links.

    In the wheel, the workspace becomes the package ``edge_vla``, with ``edge-vla`` as ``__main__``.
    """

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("There is no editable install: ./edge-vla already follows your edits.")
        root = Path(self.root)
        sources = runpy.run_path(str(root / "launcher/edge_vla_launcher/sources.py"))
        files = [root / name for name in _FILES if (root / name).is_file()]
        for folder in [*sources["package_folders"](root), *(root / name for name in _FOLDERS)]:
            if folder.is_dir():
                files += sources["source_files"](folder)
        for file in files:
            name = str(file.relative_to(root))
            if self.target_name == "wheel":
                name = f"edge_vla/{'__main__.py' if name == 'edge-vla' else name}"
            build_data["force_include"][str(file)] = name
